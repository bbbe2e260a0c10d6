// What is said of the chosen plots. It stands beside or under the map, never over it.

import { announce, byId, dataOf, element, isKnown } from "page/basics.js";
import { plotPictures } from "map/pictures.js";

const MOST_LISTED = 12;

/** A plot's numbers as [label, text], with its value first and its measurement next. */
function linesOf({ layer, columns }, plot) {
  const own = Object.fromEntries(Object.entries(columns).map(([key, all]) => [key, all[plot.at]]));
  const withUnit = (text) => `${text} ${layer.unit}`.trim();
  const rounded = (value) => value.toFixed(layer.decimals);
  const amount = (value) => layer.classes.length ? value : withUnit(rounded(value));
  const signed = (value) => `${value > 0 ? "+" : ""}${amount(value)}`;
  const [level, lines] = [`${Math.round(100 * layer.level)}%`, []];
  const add = (label, value, told, otherwise = null) =>
    lines.push([label, isKnown(value) ? told(value) : otherwise]);
  if (layer.map) {
    add("Value", own.value, amount, own.left_out ? `none: the plot is ${own.left_out}` : "none");
    const asWritten = (value) =>
      layer.classes.length ? value : withUnit(Number(value.toPrecision(6)));
    add("Measured", own.measured, asWritten, columns.measured ? "no" : null);
  } else add("Raw value", own.raw, amount, "none");
  add(`${level} interval`, own.lower, (lower) => `${rounded(lower)} to ${amount(own.upper)}`);
  add(`${level} set`, own.set, String);
  add("Rank", own.rank, (rank) => `${rank} of ${columns.rank.filter(isKnown).length}`);
  add("z-score", own.z, (z) => z.toFixed(2));
  add("Field trend", own.trend, signed);
  add("Residual", own.residual, signed);
  if (own.in_range === 0) lines.push(["Caution", "outside the trait's range"]);
  if (own.in_domain === 0) lines.push(["Caution", "unlike the plots that the model learned from"]);
  return lines.filter(([, text]) => isKnown(text));
}

/** The way from the map to the table of varieties, if the page has one. */
function toRanking(field, plots) {
  const [{ variety }, ids] = [plots[0], plots.map((plot) => plot.id)];
  if (!variety || !dataOf("boards") || plots.some((plot) => plot.variety !== variety)) return [];
  const onclick = () =>
    announce({ trial: field.name, plots: ids, variety, from: "map", open: true });
  return [element("button", "Open the variety", { onclick, id: "to-ranking" })];
}

function ofOne(scene, plot) {
  const { field, layer } = scene;
  const tags = field.tags.map(([tag, values]) => [tag, values[plot.at]])
    .filter(([tag, value]) => value && tag !== field.varietyTag);
  const lines = [...linesOf(scene, plot), ...tags];
  const name = `${field.ofParcels ? "Parcel" : "Plot"} ${plot.id}`;
  return [
    element("p", [element("b", name), ` ${plot.variety}`]),
    element("dl", lines.flatMap(([label, text]) => [element("dt", label), element("dd", text)])),
    ...layer.simulated ? [element("p", dataOf("map").simulated, { className: "note" })] : [],
  ];
}

function ofSeveral(scene, plots, choose) {
  const rows = plots.slice(0, MOST_LISTED).flatMap((plot) => {
    const [first, second] = linesOf(scene, plot);
    const measured = second?.[0] === "Measured" && second[1] !== "no"
      ? `, measured ${second[1]}`
      : "";
    const button = element("button", plot.id, { onclick: () => choose(plot) });
    return [element("dt", button), element("dd", first[1] + measured)];
  });
  const variety = plots.every((plot) => plot.variety === plots[0].variety) ? plots[0].variety : "";
  const more = plots.length > MOST_LISTED ? `, of which these are the first ${MOST_LISTED}` : "";
  return [
    element("p", [element("b", variety), ` ${plots.length} plots${more}`]),
    element("dl", rows),
  ];
}

/** `choose(plot)` is called when the reader picks one of several. */
export function describe(scene, plots, choose) {
  const nothing = [element("p", "Choose a plot to see its values.", { className: "note" })];
  const several = plots.length ? ofSeveral : () => nothing;
  const parts = plots.length === 1 ? ofOne(scene, plots[0]) : several(scene, plots, choose);
  byId("plot").replaceChildren(...parts, ...plots.length ? toRanking(scene.field, plots) : []);
}

let pictured = null;

/** The season of one plot, or of none. */
export async function showPictures(field, plot) {
  if (plot === pictured) return;
  pictured = plot;
  const found = plot ? await plotPictures(field.name, plot.id) : [];
  if (plot !== pictured) return;
  const figures = found.map(({ date, canvas }) =>
    element("figure", [canvas, element("figcaption", date)])
  );
  byId("plot-pictures").replaceChildren(...figures);
}
