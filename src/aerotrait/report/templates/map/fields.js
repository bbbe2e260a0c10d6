// The trials and layers that viewer.py wrote, each unpacked when it is first needed.

import { dataOf, isKnown, unpack } from "page/basics.js";

export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (isKnown(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return [low, high];
}

export function quantiles(values, shares) {
  const sorted = Float64Array.from(values.filter(isKnown)).sort();
  return shares.map((share) => sorted[Math.round(share * (sorted.length - 1))]);
}

/** A function that works out each answer only once. */
export function remembering(work) {
  const answers = new Map();
  return (key) => answers.get(key) ?? answers.set(key, work(key)).get(key);
}

/** The box around some plots. */
export function around(plots) {
  return { x: extent(plots.flatMap((plot) => plot.x)), y: extent(plots.flatMap((plot) => plot.y)) };
}

export const middleOf = ({ x, y }) => ({ x: (x[0] + x[1]) / 2, y: (y[0] + y[1]) / 2 });

/** A trial by its name. Each of its `plots` has a `path`, and the ends `x` and `y` of its box. */
export const loadField = remembering(async (name) => {
  const stored = dataOf("map")?.fields.find((field) => field.name === name);
  if (!stored) return null;
  const field = { ...stored, ...await unpack(stored.plots) };
  const varieties = field.tags.find(([tag]) => tag === field.varietyTag)?.[1];
  field.plots = field.ids.map((id, at) => (
    { id, at, variety: varieties?.[at] ?? "", path: new Path2D(), x: [], y: [] }
  ));
  field.rings.forEach((ring, at) => addRing(field.plots[field.owners[at]], ring));
  field.byId = new Map(field.plots.map((plot) => [plot.id, plot]));
  field.box = around(field.plots);
  field.usual = ["x", "y"].map((axis) =>
    quantiles(field.plots.map((plot) => plot[axis][1] - plot[axis][0]), [0.5])[0]
  );
  if (!field.pictures.length) field.margin /= 4;
  field.hasShapes = isKnown(field.north);
  return field;
});

function addRing(plot, ring) {
  for (let i = 0; i < ring.length; i += 2) plot.path[i ? "lineTo" : "moveTo"](ring[i], ring[i + 1]);
  plot.path.closePath();
  plot.x = extent([...plot.x, ...ring.filter((_, i) => i % 2 === 0)]);
  plot.y = extent([...plot.y, ...ring.filter((_, i) => i % 2 === 1)]);
}

export const loadFields = () =>
  Promise.all(dataOf("map").fields.map(({ name }) => loadField(name)));

/** A layer's arrays, in the order of its trial's plots. */
export const loadColumns = remembering((layer) => unpack(layer.values));
