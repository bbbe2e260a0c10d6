// Each flight's picture of a trial, and the pictures of single plots that are cut from them.

import { element } from "page/basics.js";
import { loadField, middleOf, remembering } from "map/fields.js";

const LONGEST_PX = 240;

/** A picture's parts, each an `image` with the `box` that it covers. */
export const loadPicture = remembering(({ sources, boxes }) =>
  Promise.all(sources.map(async (src, at) => {
    const image = element("img", [], { src });
    // A browser that is short of memory refuses, and decodes when the picture is drawn.
    await image.decode().catch(() => {});
    return { image, box: boxes[at] };
  }))
);

export function drawPicture(context, parts) {
  context.imageSmoothingQuality = "high";
  for (const { image, box } of parts) context.drawImage(image, ...box);
}

/** A plot's picture on each date, as a promise of [{date, canvas}]. The plot is outlined. */
export async function plotPictures(trial, plotId) {
  const field = await loadField(trial);
  const plot = field?.byId.get(plotId);
  return Promise.all((plot ? field.pictures : []).map(async (picture) => {
    const canvas = cut(plot, await loadPicture(picture));
    canvas.role = "img";
    canvas.ariaLabel = canvas.title = `Plot ${plotId} on ${picture.date}, in ${picture.shows}`;
    return { date: picture.date, canvas };
  }));
}

/** Upright, so that a season fits side by side. */
function cut(plot, parts) {
  const sides = [plot.x[1] - plot.x[0], plot.y[1] - plot.y[0]];
  const [short, long] = [Math.min(...sides), Math.max(...sides)];
  const margin = Math.max(0.3 * short, 0.08 * long);
  const scale = LONGEST_PX / (long + margin);
  const [width, height] = [Math.round(scale * (short + margin)), LONGEST_PX];
  const canvas = element("canvas", [], { width, height });
  const [context, middle] = [canvas.getContext("2d"), middleOf(plot)];
  context.setTransform(
    new DOMMatrix().translate(width / 2, height / 2).scale(scale)
      .rotate(sides[0] > 1.05 * sides[1] ? 90 : 0).translate(-middle.x, -middle.y),
  );
  drawPicture(context, parts);
  Object.assign(context, { strokeStyle: "#fffc", lineWidth: 2 / scale }).stroke(plot.path);
  return canvas;
}
