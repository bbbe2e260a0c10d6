// What the plots can be coloured by, and the legend that explains the colours.

import { dataOf, element, isKnown } from "page/basics.js";
import { extent, quantiles } from "map/fields.js";

/** By the keys of a layer's `views`. Those that are `centred` have zero in the middle. */
export const VIEWS = {
  value: {
    name: "Plot value",
    meaning: "No model that gave a plot its value had seen that plot's measurement.",
  },
  measured: { name: "Measured", meaning: "" },
  raw: { name: "Raw values", meaning: "As recorded, with no adjustment." },
  trend: {
    name: "Field trend",
    meaning: "What the plot's place adds, whatever grows there.",
    centred: true,
  },
  residual: {
    name: "Residuals",
    meaning: "What neither variety nor trend explains. Look into patches and lone extremes.",
    centred: true,
  },
  lower: { name: "Interval width", meaning: "The wider, the less sure the plot's value." },
  z: { name: "z-score", meaning: "Standard deviations from the field's mean.", centred: true },
};
const HATCH = "repeating-linear-gradient(135deg, grey 0 3px, white 3px 4px)";

function valuesOf(columns, view) {
  const { value, lower, upper, measured, stands_in } = columns;
  if (view === "lower") return lower.map((low, i) => (isKnown(low) ? upper[i] - low : null));
  if (view === "value" && stands_in) return value.map((own, i) => stands_in[i] ? measured[i] : own);
  return columns[view];
}

/** The ends of the scale. One wild value does not wash out the colours of all the others. */
function limitsOf(values, view) {
  if (view === "z") return [-dataOf("map").scales.zLimit, dataOf("map").scales.zLimit];
  const [least, low, high, most] = quantiles(values, [0, 0.05, 0.95, 1]);
  const reach = high - low || Infinity;
  const ends = [Math.max(least, low - reach), Math.min(most, high + reach)];
  const furthest = Math.max(...ends.map(Math.abs)) || 1;
  return VIEWS[view].centred ? [-furthest, furthest] : ends;
}

function ramp(layer, view, values) {
  const shades = dataOf("map").scales[VIEWS[view].centred ? "diverging" : "sequential"];
  const [[low, high], [least, most]] = [limitsOf(values, view), extent(values)];
  const [decimals, unit] = view === "z" ? [0, "SD"] : [layer.decimals, layer.unit];
  const bar = element("i", [], { className: "ramp" });
  bar.style.background = `linear-gradient(to right, ${shades})`;
  const entry = element("span", [
    `${least < low ? "≤ " : ""}${low.toFixed(decimals)}`,
    bar,
    `${most > high ? "≥ " : ""}${high.toFixed(decimals)} ${unit}`,
  ]);
  const share = (value) => Math.min(1, Math.max(0, (value - low) / (high - low || 1)));
  const colourOf = (value) => shades[Math.round(share(value) * (shades.length - 1))];
  return { colourOf, entries: least <= most ? [entry] : [] };
}

function key(background, text, flags) {
  const [swatch, count] = [element("i"), flags.filter(Boolean).length];
  swatch.style.background = background;
  return count ? [element("span", [swatch, `${text} (${count.toLocaleString("en")})`])] : [];
}

function classes(layer, values) {
  const colourOf = (value) => layer.colours[layer.classes.indexOf(value)];
  const entry = (name) => key(colourOf(name), name, values.map((value) => value === name));
  return { colourOf, entries: layer.classes.flatMap(entry) };
}

/** Each plot's colour, whether it is `unusual`, and the `legend`. */
export function colouring(layer, columns, view) {
  const [{ scales }, values] = [dataOf("map"), valuesOf(columns, view)];
  const fails = (flag) => values.map((_, i) => view !== "measured" && columns[flag]?.[i] === 0);
  const [impossible, unusual] = [fails("in_range"), fails("in_domain")];
  const missing = values.map((value, i) => !isKnown(value) && !impossible[i]);
  const { colourOf, entries } = layer.classes.length
    ? classes(layer, values)
    : ramp(layer, view, values.filter((_, i) => !impossible[i]));
  const colours = values.map((value, i) =>
    impossible[i] ? scales.impossible : missing[i] ? scales.missing : colourOf(value)
  );
  const legend = [
    element("b", `${layer.trait}: ${VIEWS[view].name}`),
    ...entries,
    ...key(scales.impossible, "outside the trait's range", impossible),
    ...key(scales.missing, "no value", missing),
    ...key(HATCH, "unlike the plots that the model learned from", unusual),
  ];
  return { colours, unusual, legend };
}
