// Drawing a scene: {field, picture, colours, unusual, opacity}, as a View places it.

import { dataOf, element } from "page/basics.js";
import { drawPicture } from "map/pictures.js";

const LABEL_PX = 12;
const SMALLEST_LABEL_PX = 10;
/** A letter's width, as a share of the font's size. */
export const LETTER = 0.6;

function hatching(context) {
  const tile = element("canvas", [], { width: 6, height: 6 });
  const pen = Object.assign(tile.getContext("2d"), { fillStyle: "white" });
  for (let i = 0; i < 6; i++) pen.fillRect(i, 5 - i, 1, 1);
  return context.createPattern(tile, "repeat");
}

/** The plots' outlines in the canvas's own units, so that lines are as thick across as down. */
function outlines(view, plots) {
  const path = new Path2D();
  for (const plot of plots) path.addPath(plot.path, view.matrix);
  return path;
}

/** A new canvas with the picture and the plots. Its context is left in the view's units. */
export function drawField(view, scene, sharpness) {
  const [width, height] = [view.width, view.height].map((side) => Math.ceil(side * sharpness));
  const canvas = element("canvas", [], { width, height });
  const [context, screen] = [canvas.getContext("2d"), new DOMMatrix().scale(sharpness)];
  Object.assign(context, { fillStyle: dataOf("map").scales.ground }).fillRect(0, 0, width, height);
  context.setTransform(screen.multiply(view.matrix));
  if (scene.picture) drawPicture(context, scene.picture);
  const [seen, hatch] = [inSight(view), hatching(context)];
  hatch.setTransform(view.matrix.inverse());
  context.globalAlpha = scene.picture ? scene.opacity : 1;
  for (const { at, path } of seen) {
    context.fillStyle = scene.colours[at];
    context.fill(path);
    if (scene.unusual[at]) Object.assign(context, { fillStyle: hatch }).fill(path);
  }
  context.setTransform(screen);
  Object.assign(context, { globalAlpha: 1, strokeStyle: "#fffa", lineWidth: 1 });
  if (Math.min(...view.plotSides) * view.zoom > 12) {
    for (const plot of seen) context.stroke(outlines(view, [plot]));
  }
  return canvas;
}

export const inSight = (view) => view.field.plots.filter((plot) => view.touches(view.boxOf(plot)));

/** Each plot's ID where it fits, and under it the variety where that fits too. */
export function drawLabels(context, view) {
  Object.assign(context, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
  Object.assign(context, { fillStyle: "black", strokeStyle: "#fffd", lineWidth: 3 });
  for (const plot of inSight(view)) {
    const { x, y, width, height } = view.boxOf(plot);
    const sizeIn = (along, across) =>
      Math.floor(Math.min(LABEL_PX, across - 2, (along - 2) / (LETTER * plot.id.length)));
    const upright = sizeIn(width, height) >= Math.min(SMALLEST_LABEL_PX, sizeIn(height, width));
    const [along, across] = upright ? [width, height] : [height, width];
    const size = sizeIn(along, across);
    if (size < SMALLEST_LABEL_PX) continue;
    context.font = `${size}px sans-serif`;
    const hasRoom = across > 2.6 * size && context.measureText(plot.variety).width < along - 4;
    const both = plot.variety && hasRoom;
    context.save();
    context.translate(x, y);
    context.rotate(upright ? 0 : -Math.PI / 2);
    for (const [text, line] of both ? [[plot.id, -0.6], [plot.variety, 0.6]] : [[plot.id, 0]]) {
      context.strokeText(text, 0, line * size);
      context.fillText(text, 0, line * size);
    }
    context.restore();
  }
}

/** Outlines some plots so that they show on any colour. Tiny ones get a ring. */
export function drawMarks(context, view, plots, colour, thickness) {
  const path = new Path2D();
  for (const plot of plots) {
    const { x, y, width, height } = view.boxOf(plot);
    if (Math.max(width, height) > 12 || plots.length > 100) path.addPath(plot.path, view.matrix);
    else path.addPath(ring(x, y, 10));
  }
  for (const [strokeStyle, lineWidth] of [["white", thickness + 3], [colour, thickness]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
  }
}

function ring(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

/** The scale bar and the way north. They stand beside the legend, where they hide no plot. */
export function bearings(view) {
  if (!view.field.hasShapes) return [element("span", "Plots by row and column, not to scale")];
  const arrow = element("span", "↑", { className: "north" });
  arrow.style.rotate = `${view.field.north + (view.turned ? 90 : 0)}deg`;
  const north = element("span", [arrow, " north"]);
  if (!view.toScale) return [north, element("span", "Not to scale")];
  const scale = view.scales[0] * view.zoom;
  const decade = 10 ** Math.floor(Math.log10(120 / scale));
  const metres = [5, 2, 1].map((step) => step * decade).find((own) => own * scale <= 120) ?? decade;
  const bar = element("i", [], { className: "scale" });
  bar.style.width = `${metres * scale}px`;
  return [north, element("span", [bar, `${Number(metres.toPrecision(1))} m`])];
}
