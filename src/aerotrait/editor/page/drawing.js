// Drawing a grid: four corners on the map, and the layout in a form.

import { leaflet as L } from "./leaflet.js";
import { setTool, tool } from "./dragging.js";
import { byId, say, upload } from "./elements.js";
import { map } from "./map.js";
import { shownView } from "./pictures.js";
import { act, session } from "./session.js";

const SIZES = {
  gaps_m: ["Between ranges", "Between rows"],
  plot_size_m: ["Bottom to top", "Left to right"],
};
const form = byId("layout"), fields = form.elements, markers = L.layerGroup();
const icon = L.divIcon({ className: "corner", iconSize: [18, 18] });
let drawnFrom = "[]";

const corners = () => markers.getLayers().map((own) => [own.getLatLng().lng, own.getLatLng().lat]);

/** The corners follow undoing, and otherwise stay as the user has them. */
export function showCorners(state) {
  if (JSON.stringify(state.corners) !== drawnFrom && state.corners.length) {
    markers.clearLayers();
    state.corners.forEach(([east, north]) => addCorner([north, east]));
  }
  drawnFrom = JSON.stringify(state.corners);
  describeCorners();
}

function addCorner(place) {
  L.marker(place, { icon, draggable: true, autoPan: true }).addTo(markers)
    .on("dragend", () => session.state.corners.length && corners().length === 4 && draw());
}

function describeCorners() {
  const count = corners().length;
  byId("corner-hint").textContent = count < 4
    ? `Click the four outer corners: ${count} of 4.`
    : "Dragging a corner draws the grid anew.";
}

function layout() {
  const sizes = [fields.first.value, fields.second.value];
  const names = ["ranges", "rows", "top", "start", "along", "first_id", "line_step"];
  return {
    ...Object.fromEntries(names.map((name) => [name, fields[name].value.trim() || null])),
    [fields.sized.value]: sizes.some(Boolean) ? sizes.map(Number) : null,
    serpentine: fields.serpentine.checked,
  };
}

async function details(where) {
  const [file] = fields.field_map.files, given = { ...where, layout: layout() };
  if (!file) return given;
  const fillers = fields.fillers.value.split(",").map((name) => name.trim()).filter(Boolean);
  const field_map = { ...await upload(file), fillers, sheet: fields.sheet.value || null };
  return { ...given, field_map };
}

const draw = () => act("draw", details({ corners: corners() }));

byId("propose").onclick = () => {
  const { flight, key } = shownView();
  const crop_rows = byId("crop-rows").value || null;
  act("find", details({ flight, key, crop_rows }), "Looking for the plots …");
};

form.onsubmit = (event) => {
  event.preventDefault();
  if (corners().length === 4) return draw();
  setTool("corners");
  say([], "First click the outer corners of the four corner plots.");
};

form.onchange = () => {
  [byId("first-size").textContent, byId("second-size").textContent] = SIZES[fields.sized.value];
  byId("numbering").hidden = fields.field_map.files.length > 0;
  byId("of-field-map").hidden = !fields.field_map.files.length;
};

byId("no-field-map").onclick = () => {
  fields.field_map.value = "";
  form.onchange();
};

byId("clear-corners").onclick = () => {
  markers.clearLayers();
  describeCorners();
  setTool("corners");
};

map.on("click", ({ latlng }) => {
  if (tool() !== "corners" || corners().length === 4) return;
  addCorner(latlng);
  describeCorners();
});

map.on("toolchange", () => {
  if (tool() !== "corners") return markers.remove();
  markers.addTo(map);
  byId("drawing").open = true;
});
