// The tools: what a drag or an arrow key moves. The page shows the move at once, and tells the
// server when it ends.

import { choose } from "./choosing.js";
import { byId } from "./elements.js";
import { map } from "./map.js";
import { paint, slideChosen } from "./painting.js";
import { shownView, slidePicture } from "./pictures.js";
import { chosenPlots, described, plotAt, plots, shiftChosen } from "./plots.js";
import { act, hold } from "./session.js";

const KEYS = "Arrow keys move 5 cm, or 25 with Shift.";
const ADDING = `Shift-click chooses more. ${KEYS}`;
const HINTS = {
  map: "Scroll to zoom. Click a plot to choose it, and Shift-click for more.",
  corners: "Click the outer corners of the four corner plots. Drag a corner to move it.",
  grid: `Drag any plot to move them all. ${KEYS}`,
  range: `Drag a plot to move its range. ${ADDING}`,
  row: `Drag a plot to move its row. ${ADDING}`,
  plot: `Drag a plot to move it. ${ADDING}`,
  flight: `Drag the picture under the plots. ${KEYS}`,
};
const CLICK_PX = 3;
const KEYS_REST_MS = 400;
const area = map.getContainer();
let drag = null, steps = null;

export const tool = () => area.dataset.tool;

export function setTool(name) {
  finishSteps();
  document.querySelector(`#tools [value=${name}]`).checked = true;
  area.dataset.tool = name;
  byId("hint").textContent = HINTS[name];
  byId("nudging").hidden = name !== "flight";
  map.fire("toolchange");
  choose(name === "grid" ? plots.all : []);
}

const movesPlots = () => ["grid", "range", "row", "plot"].includes(tool());

function groupOf(plot) {
  if (tool() === "grid") return plots.all;
  if (!["range", "row"].includes(tool())) return [plot];
  return plots.all.filter((other) => other[tool()] === plot[tool()]);
}

function pick(plot, adding) {
  const group = groupOf(plot), ids = new Set(group.map((own) => own.id));
  const others = adding ? chosenPlots().filter((own) => !ids.has(own.id)) : [];
  choose(adding && plots.chosen.has(plot.id) ? others : [...others, ...group]);
}

const preview = (east, north) => (tool() === "flight" ? slidePicture : slideChosen)(east, north);

function drop(east, north) {
  const move = { east_m: east, north_m: north };
  if (tool() === "flight") {
    const { flight, key } = shownView();
    slidePicture(east, north, true);
    act("nudge", { flight, key, alone: byId("alone").checked, ...move });
  } else {
    shiftChosen(east, north);
    paint();
    act("move", { ids: [...plots.chosen], ...move });
  }
}

// This comes before Leaflet's own listeners, which pan the map.
area.addEventListener("pointerdown", (event) => {
  document.activeElement.blur(); // the keys are for the map now
  if (event.button || event.target.closest(".leaflet-control")) return;
  const from = map.mouseEventToLatLng(event), plot = plotAt(from);
  if (tool() !== "flight" && !(movesPlots() && plot)) return;
  if (tool() !== "flight") {
    if (event.shiftKey) return pick(plot, true);
    if (!groupOf(plot).every((own) => plots.chosen.has(own.id))) pick(plot, false);
  }
  drag = { from, x: event.clientX, y: event.clientY, by: null };
  map.dragging.disable();
  map.scrollWheelZoom.disable();
  area.setPointerCapture(event.pointerId);
  hold(true);
}, true);

area.addEventListener("pointermove", (event) => {
  const at = map.mouseEventToLatLng(event);
  if (!drag) {
    const plot = event.buttons ? null : plotAt(at);
    byId("under").textContent = plot ? described(plot) : "";
    area.classList.toggle("can-drag", tool() === "flight" || Boolean(plot && movesPlots()));
  } else if (drag.by || Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > CLICK_PX) {
    drag.by = [at.lng - drag.from.lng, at.lat - drag.from.lat];
    preview(...drag.by);
  }
});

function endDrag(dropped) {
  if (!drag) return;
  if (dropped && drag.by) drop(...drag.by);
  else preview(0, 0);
  drag = null;
  map.dragging.enable();
  map.scrollWheelZoom.enable();
  hold(false);
}

area.addEventListener("pointerup", () => endDrag(true));
area.addEventListener("pointercancel", () => endDrag(false));

map.on("click", ({ latlng, originalEvent: { shiftKey } }) => {
  const plot = plotAt(latlng);
  if (tool() === "map" && plot) pick(plot, shiftKey);
  else if (!plot && !shiftKey && tool() !== "grid") choose([]);
});

export function cancel() {
  finishSteps();
  if (drag) endDrag(false);
  else choose([]);
}

/** An arrow key. A run of them is one step to undo. */
export function step(east, north, far) {
  if (drag) return;
  if (tool() !== "flight" && !(movesPlots() && plots.chosen.size)) {
    return map.panBy([east * 100, -north * 100]);
  }
  const metres = far ? 0.25 : 0.05, [before, timer] = steps ?? [[0, 0]];
  clearTimeout(timer);
  const by = [before[0] + east * metres, before[1] + north * metres];
  steps = [by, setTimeout(finishSteps, KEYS_REST_MS)];
  document.body.ariaBusy = "true";
  hold(true);
  preview(...by);
}

export function finishSteps() {
  if (!steps) return;
  const [by, timer] = steps;
  steps = null;
  clearTimeout(timer);
  drop(...by);
  hold(false);
}

// Whatever is pressed next acts on the plots where the keys have put them.
document.addEventListener("pointerdown", finishSteps, true);
byId("tools").onchange = ({ target }) => setTool(target.value);
