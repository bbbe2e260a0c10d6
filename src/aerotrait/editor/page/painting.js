// The plots on two canvases: the chosen ones, and the rest. Panning, zooming and dragging only
// slide or scale those, so that they take as long with 10,000 plots as with ten.

import { leaflet as L } from "./leaflet.js";
import { byId } from "./elements.js";
import { map, pixelsPerMetre, slide } from "./map.js";
import { overlapping, plots } from "./plots.js";

const COLOURS = { plain: "#ffe640", chosen: "#2ee6ff", doubt: "#ff8a1e", leftOut: "#ff3b3b" };
const MARGIN = 0.25;
const FONT_PX = [9, 13];
// A browser takes much longer over one long path than over many short ones.
const PLOTS_IN_A_PATH = 50;

const [rest, chosen] = [0, 1].map(() =>
  L.svgOverlay(document.createElement("canvas"), map.getBounds()).addTo(map)
);

export const slideChosen = (east, north) => slide(chosen.getElement(), east, north);

export function paint() {
  const bounds = map.getBounds().pad(MARGIN);
  const seen = plots.all.filter(within(bounds));
  paintOn(rest, bounds, seen.filter((plot) => !plots.chosen.has(plot.id)), COLOURS.plain);
  paintOn(chosen, bounds, seen.filter((plot) => plots.chosen.has(plot.id)), COLOURS.chosen);
  slideChosen(0, 0);
}

const within = (bounds) => overlapping(bounds.toBBoxString().split(",").map(Number));

function paintOn(overlay, bounds, some, colour) {
  const canvas = overlay.setBounds(bounds).getElement(), scale = pixelsPerMetre();
  const [west, north] = [bounds.getWest(), bounds.getNorth()];
  const [width, height] = [(bounds.getEast() - west) * scale, (north - bounds.getSouth()) * scale];
  const sharpness = some.length ? Math.min(devicePixelRatio, 2) : 0;
  canvas.width = Math.round(width * sharpness);
  canvas.height = Math.round(height * sharpness);
  if (!some.length) return;
  const pen = canvas.getContext("2d");
  pen.scale(canvas.width / width, canvas.height / height);
  const place = (x, y) => [(x - west) * scale, (north - y) * scale];
  const trace = (group, kind, finish) => {
    for (let first = 0; first < group.length; first += PLOTS_IN_A_PATH) {
      pen.beginPath();
      for (const ring of group.slice(first, first + PLOTS_IN_A_PATH).flatMap((own) => own[kind])) {
        for (let at = 0; at < ring.length; at += 2) {
          pen[at ? "lineTo" : "moveTo"]((ring[at] - west) * scale, (north - ring[at + 1]) * scale);
        }
      }
      finish();
    }
  };
  for (const mark of ["doubt", "leftOut"]) {
    pen.fillStyle = COLOURS[mark] + "70";
    trace(some.filter((plot) => plot[mark]), "whole", () => pen.fill("evenodd"));
  }
  // Under a buffer, the bright line is what gets measured.
  const buffered = some[0].measured.length > 0, small = sides(some[0])[1] * scale < 11;
  const stroke = (kind, strokeStyle, lineWidth) => {
    Object.assign(pen, { strokeStyle, lineWidth });
    trace(some, kind, () => pen.stroke());
  };
  const bright = buffered ? "measured" : "whole";
  // A hairline is drawn several times faster, which counts when thousands are in view.
  if (buffered && !small) stroke("whole", "#fff9", 1);
  if (!small) stroke(bright, "#0008", 3);
  stroke(bright, colour, small ? 0.8 / sharpness : 1.3);
  if (!byId("labels").checked) return;
  if (small) {
    // The corner plots' IDs show which way the numbers run.
    for (const plot of cornerPlots().filter((own) => some.includes(own))) {
      write(pen, [plot.id], place(...middle(plot)), 0, FONT_PX[1]);
    }
  } else for (const plot of some.filter(within(map.getBounds()))) label(pen, plot, place, scale);
}

const middle = ({ box }) => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];

function cornerPlots() {
  const outermost = ([east, north]) => {
    const reach = ({ box }) => east * box[0] + north * box[1];
    return plots.all.reduce((best, own) => reach(own) > reach(best) ? own : best);
  };
  return [[1, 1], [1, -1], [-1, 1], [-1, -1]].map(outermost);
}

/** The length and width of a plot, and its direction on the screen. */
function sides({ whole: [ring], box }) {
  if (ring.length !== 10) return [box[2] - box[0], box[3] - box[1], 0];
  const [longer, shorter] = [0, 2].map((
    at,
  ) => [ring[at + 2] - ring[at], ring[at + 1] - ring[at + 3]])
    .sort((one, other) => Math.hypot(...other) - Math.hypot(...one));
  const angle = Math.atan(longer[1] / longer[0]);
  // Nearly upright plots all read upwards, whichever way they lean.
  return [Math.hypot(...longer), Math.hypot(...shorter), angle > 1.2 ? angle - Math.PI : angle];
}

function label(pen, plot, place, scale) {
  const [length, width, angle] = sides(plot), [long, wide] = [length * scale, width * scale];
  if (wide < FONT_PX[0] + 2 || long < plot.id.length * FONT_PX[0] * 0.5) return;
  const size = Math.round(Math.max(FONT_PX[0], Math.min(FONT_PX[1], wide / 3.5)));
  const room = (text) => text.length * size * 0.45 < long;
  let lines = [plot.id];
  if (plot.variety && wide > 2.4 * size) lines.push(shortened(plot.variety, long / size / 0.55));
  else if (plot.variety && room(`${plot.id}  ${plot.variety}`)) {
    lines = [`${plot.id} ${plot.variety}`];
  }
  write(pen, lines, place(...middle(plot)), angle, size, long - 2);
}

function write(pen, lines, at, angle, size, room = undefined) {
  pen.save();
  pen.translate(...at);
  pen.rotate(angle);
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", font: `${size}px sans-serif` });
  Object.assign(pen, {
    fillStyle: "white",
    strokeStyle: "#000a",
    lineWidth: 2.5,
    lineJoin: "round",
  });
  lines.forEach((text, line) => {
    const where = [text, 0, (line - (lines.length - 1) / 2) * size * 1.15, room];
    pen.strokeText(...where);
    pen.fillText(...where);
  });
  pen.restore();
}

// The names of a breeding programme differ at their ends.
const shortened = (text, most) =>
  text.length > most ? "…" + text.slice(1 - Math.floor(most)) : text;

map.on("moveend resize", paint);
byId("labels").onchange = paint;
