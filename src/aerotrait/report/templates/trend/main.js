// A trait's raw values, fitted trend and residuals, side by side. The map shows each in detail.
import { colouring, VIEWS } from "map/colouring.js";
import { drawField, drawMarks } from "map/drawing.js";
import { loadColumns, loadField } from "map/fields.js";
import { View } from "map/view.js";
import { announce, byId, dataOf, distinct, element, onSelect } from "page/basics.js";

const SHOWN = ["raw", "trend", "residual"];
const WIDTH_PX = 400, SHARPNESS = 2;
let scene = null, panels = null, chosen = {};

/** The plot under a click. */
function plotAt(view, { offsetX, offsetY, target }) {
  const scale = view.width / target.clientWidth;
  const { x, y } = view.under([offsetX * scale, offsetY * scale]);
  const pen = element("canvas").getContext("2d");
  return view.field.plots.find((plot) => pen.isPointInPath(plot.path, x, y));
}

function panelOf({ field, layer, columns }, key) {
  // Of the screen's shape, so that the field is turned as it is on the map.
  const view = new View(field, WIDTH_PX, innerWidth > innerHeight ? 260 : 440);
  const { legend: [title, ...entries], ...colours } = colouring(layer, columns, key);
  const plain = drawField(view, colours, SHARPNESS);
  const onclick = (event) => {
    const plot = plotAt(view, event);
    const detail = { trial: field.name, plots: plot ? [plot.id] : [], variety: plot?.variety };
    announce({ ...detail, from: "trend" });
  };
  const { width, height } = plain, ariaLabel = title.textContent;
  const canvas = element("canvas", [], { width, height, role: "img", ariaLabel, onclick });
  const legend = element("div", entries, { className: "legend" });
  const caption = element("figcaption", [legend, VIEWS[key].meaning]);
  return { view, plain, canvas, figure: element("figure", [title, canvas, caption]) };
}

function mark() {
  for (const { view, plain, canvas } of panels ?? []) {
    const pen = canvas.getContext("2d"), { name, byId: plots } = view.field;
    pen.resetTransform();
    pen.drawImage(plain, 0, 0);
    pen.scale(SHARPNESS, SHARPNESS);
    const ids = chosen.trial === name ? chosen.plots ?? [] : [];
    drawMarks(pen, view, ids.map((id) => plots.get(id)).filter(Boolean), "black", 1.5);
  }
}

/** Only when it is about to be seen: a large field takes a moment. */
function draw() {
  if (panels || !scene) return;
  panels = SHOWN.map((key) => panelOf(scene, key));
  byId("trend-panels").replaceChildren(...panels.map((own) => own.figure));
  mark();
}

async function load(layer) {
  const [field, columns] = await Promise.all([loadField(layer.trial), loadColumns(layer)]);
  [scene, panels] = [{ field, layer, columns }, null];
  byId("trend-note").textContent = layer.note;
}

async function start(layers) {
  const several = distinct(layers.map((own) => own.trial)).length > 1;
  const labelOf = ({ trait, trial, date }) =>
    [trait, several && trial, date].filter(Boolean).join(", ");
  const menu = byId("choose-trend");
  menu.append(...layers.map((own) => new Option(labelOf(own))));
  menu.onchange = () => load(layers[menu.selectedIndex]).then(draw);
  await load(layers[0]);
  byId("trend").hidden = false;
  const near = (entries) => entries.some((own) => own.isIntersecting) && draw();
  new IntersectionObserver(near, { rootMargin: "100%" }).observe(byId("trend"));
  addEventListener("beforeprint", draw);
  onSelect((detail) => {
    chosen = detail;
    mark();
  });
}

const layers = dataOf("map")?.layers.filter((own) => SHOWN.every((key) => own.views.includes(key)));
if (layers?.length) start(layers);
