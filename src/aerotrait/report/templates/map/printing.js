// The map on paper, with every plot's ID. A field that is too large for that goes on several sheets.

import { byId, distinct, element } from "page/basics.js";
import { bearings, drawField, inSight, LETTER } from "map/drawing.js";
import { quantiles } from "map/fields.js";
import { View } from "map/view.js";

// What A4 and Letter both hold, in pixels of 1/96 inch.
const [WIDTH, HEIGHT] = [670, 780];
const [SMALLEST_PX, LARGEST_PX] = [8, 9];
const MOST_SHEETS = 40;

function svg(tag, attributes, ...content) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...content);
  return made;
}

/** The room that an ID has on the `whole` field, and what it needs for each pixel of its letters. */
function lettering(whole) {
  const { plots, usual } = whole.field;
  const length = LETTER * quantiles(plots.map((plot) => plot.id.length), [0.98])[0] + 0.3;
  // Scattered plots have the ground between them to write on.
  const spacing = 0.5 * Math.sqrt(whole.width * whole.height / plots.length);
  const isScattered = whole.plotSides[0] * whole.plotSides[1] < 0.2 * spacing ** 2;
  const room = isScattered ? [spacing, spacing] : whole.plotSides;
  const sizeIn = (needs) => Math.min(room[0] / needs[0], room[1] / needs[1]);
  const [across, down] = whole.turned ? usual.toReversed() : usual;
  const upright = sizeIn([length, 1.1]) >= SMALLEST_PX || isScattered || down < 1.2 * across;
  const needs = upright ? [length, 1.1] : [1.1, length];
  const size = Math.min(sizeIn(needs), LARGEST_PX);
  const factors = needs.map((need, axis) => Math.max(1, SMALLEST_PX * need / room[axis]));
  return { upright, size, factors, isScattered };
}

function inkOn(hex) {
  const [red, green, blue] = hex.match(/\w\w/g).map((own) => parseInt(own, 16) / 255);
  return 0.3 * red + 0.59 * green + 0.11 * blue < 0.45 ? "white" : "black";
}

/** The IDs are text over the drawing, so that they print sharply and can be searched for. */
function sheet(view, scene, caption, plots, { upright, size, isScattered }) {
  const ids = plots.map((plot) => {
    const { x, y } = view.boxOf(plot);
    const fill = isScattered ? "black" : inkOn(scene.colours[plot.at]);
    const transform = `translate(${x} ${y - size * isScattered}) rotate(${upright ? 0 : -90})`;
    return svg("text", { transform, fill }, plot.id);
  });
  const layer = svg(
    "svg",
    { viewBox: `0 0 ${view.width} ${view.height}`, "font-size": size },
    ...ids,
  );
  const canvas = drawField(view, { ...scene, opacity: 1 }, 2);
  const legend = [...scene.legend.map((part) => part.cloneNode(true)), ...bearings(view)];
  return element("figure", [
    element("div", [canvas, layer]),
    element("figcaption", [element("span", caption), ...legend], { className: "legend" }),
  ]);
}

/** Views that are larger by `factors` and overlap by a plot, each with its place among them. */
function* parts(whole, factors) {
  const box = whole.boxOf(whole.field.box);
  const [columns, rows] = [[box.width, WIDTH], [box.height, HEIGHT]].map(([side, page], axis) =>
    Math.ceil(side / (page / factors[axis] - 1.5 * whole.plotSides[axis]))
  );
  const places = whole.field.plots.map((plot) => {
    const { x, y } = whole.boxOf(plot);
    const shares = [(x - box.x) / box.width + 0.5, (y - box.y) / box.height + 0.5];
    return Math.floor(shares[1] * rows) * columns + Math.floor(shares[0] * columns);
  });
  for (const at of distinct(places).sort((one, other) => one - other)) {
    const [column, row] = [at % columns, Math.floor(at / columns)];
    const x = box.x + box.width * ((column + 0.5) / columns - 0.5);
    const y = box.y + box.height * ((row + 0.5) / rows - 0.5);
    const view = whole.enlarged(factors, HEIGHT);
    view.look(1, whole.under([x, y]));
    yield { view, place: `row ${row + 1} of ${rows}, column ${column + 1} of ${columns}` };
  }
}

function sheets(scene) {
  const [{ name, plots, ofParcels }, trueShapes] = [scene.field, byId("true-shapes").checked];
  const whole = new View(scene.field, WIDTH, HEIGHT, trueShapes);
  const { factors, ...letters } = lettering(whole);
  if (letters.size >= SMALLEST_PX) return [sheet(whole, scene, name, plots, letters)];
  // Plots that take the shape of their IDs need the fewest sheets.
  const even = trueShapes || ofParcels;
  const all = [...parts(whole, even ? factors.map(() => Math.max(...factors)) : factors)];
  const small = { ...letters, size: SMALLEST_PX };
  if (all.length > MOST_SHEETS) {
    return [sheet(whole, scene, `${name}. Its IDs would take ${all.length} sheets.`, [], small)];
  }
  return [
    sheet(whole, scene, `${name}. The next ${all.length} sheets have the plots' IDs.`, [], small),
    ...all.map(({ view, place }) => {
      const held = inSight(view).filter((plot) => view.holds(view.boxOf(plot)));
      return sheet(view, scene, `${name}, sheet in ${place}.`, held, small);
    }),
  ];
}

/** `shownScene()` gives what is on the screen. */
export function listenToPrinting(shownScene) {
  let printed = null;
  const prepare = () => {
    if (printed === shownScene()) return;
    printed = shownScene();
    byId("sheets").replaceChildren(...sheets(printed));
  };
  addEventListener("beforeprint", prepare);
  matchMedia("print").addEventListener("change", ({ matches }) => matches && prepare());
  byId("true-shapes").addEventListener("change", () => printed = null);
}
