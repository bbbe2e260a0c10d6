// The map on paper, with every plot's ID. A field that is too large for that goes on several sheets.

import { byId, element } from "page/basics.js";
import { bearings, drawField, inSight, LETTER } from "map/drawing.js";
import { View } from "map/view.js";

// What A4 and Letter both hold, in pixels of 1/96 inch.
const [WIDTH, HEIGHT] = [670, 780];
const [SMALLEST_PX, LARGEST_PX] = [8, 12];
const MOST_SHEETS = 40;

function svg(tag, attributes, ...content) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...content);
  return made;
}

/** The size of letters that the plots have room for without zooming, and which way they run. */
function lettering(view) {
  const { plots } = view.field;
  const letters = LETTER * plots.reduce((most, plot) => Math.max(most, plot.id.length), 1) + 0.3;
  // Scattered plots have the ground between them to write on.
  const spacing = 0.5 * Math.sqrt(view.width * view.height / plots.length);
  const isScattered = view.plotSides[0] * view.plotSides[1] < 0.2 * spacing ** 2;
  const [width, height] = isScattered ? [spacing, spacing] : view.plotSides;
  const sizeIn = (along, across) => Math.min(along / letters, across / 1.1);
  const upright = sizeIn(width, height) >= Math.min(SMALLEST_PX, sizeIn(height, width));
  return { upright, size: upright ? sizeIn(width, height) : sizeIn(height, width) };
}

/** The IDs are text over the drawing, so that they print sharply and can be searched for. */
function sheet(view, scene, caption, plots, { upright, size }) {
  const ids = plots.map((plot) => {
    const { x, y } = view.boxOf(plot);
    return svg("text", { transform: `translate(${x} ${y}) rotate(${upright ? 0 : -90})` }, plot.id);
  });
  const layer = svg(
    "svg",
    { viewBox: `0 0 ${view.width} ${view.height}`, "font-size": size },
    ...ids,
  );
  // Black text reads on any colour once that is paled, and needs no halo that would double it.
  const canvas = drawField(view, scene, 2);
  const context = Object.assign(canvas.getContext("2d"), { fillStyle: "#fffb" });
  for (const plot of plots) {
    const [{ x, y }, length] = [view.boxOf(plot), size * (LETTER * plot.id.length + 0.1)];
    const [width, height] = upright ? [length, 0.95 * size] : [0.95 * size, length];
    context.fillRect(x - width / 2, y - height / 2, width, height);
  }
  const legend = [...scene.legend.map((part) => part.cloneNode(true)), ...bearings(view)];
  return element("figure", [
    element("div", [canvas, layer]),
    element("figcaption", [element("span", caption), ...legend], { className: "legend" }),
  ]);
}

/** Zoomed views that overlap by a plot, each with its row and column among the sheets. */
function* parts(whole, zoom) {
  const room = [WIDTH, HEIGHT].map((side, axis) => side / zoom - 1.5 * whole.plotSides[axis]);
  const box = whole.boxOf(whole.field.box);
  const counts = [box.width, box.height].map((side, axis) => Math.ceil(side / room[axis]));
  const groups = new Map();
  for (const plot of whole.field.plots) {
    const { x, y } = whole.boxOf(plot);
    const shares = [(x - box.x) / box.width + 0.5, (y - box.y) / box.height + 0.5];
    const at = Math.floor(shares[1] * counts[1]) * counts[0] + Math.floor(shares[0] * counts[0]);
    if (!groups.has(at)) groups.set(at, [at % counts[0], Math.floor(at / counts[0])]);
  }
  for (const [, [column, row]] of [...groups].sort(([one], [other]) => one - other)) {
    const x = box.x + box.width * ((column + 0.5) / counts[0] - 0.5);
    const y = box.y + box.height * ((row + 0.5) / counts[1] - 0.5);
    const view = Object.assign(Object.create(whole), { height: HEIGHT });
    view.look(zoom, whole.under([x, y]));
    yield { view, place: `row ${row + 1} of ${counts[1]}, column ${column + 1} of ${counts[0]}` };
  }
}

function sheets(scene) {
  const whole = new View(scene.field, WIDTH, HEIGHT, byId("true-shapes").checked);
  const [{ upright, size }, { name, plots }] = [lettering(whole), scene.field];
  if (size >= SMALLEST_PX) {
    return [sheet(whole, scene, name, plots, { upright, size: Math.min(size, LARGEST_PX) })];
  }
  const [all, small] = [[...parts(whole, SMALLEST_PX / size)], { upright, size: SMALLEST_PX }];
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
