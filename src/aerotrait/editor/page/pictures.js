// The mosaic under the plots, and flipping between flights and layers.

import { leaflet as L } from "./leaflet.js";
import { byId, element, say } from "./elements.js";
import { map, slide } from "./map.js";
import { ask, session } from "./session.js";

// The last picture stays this long under the next, so that flipping does not flash.
const OVERLAP_MS = 400;
const SLOW_MS = 2500;
const FIRST_KEYS = ["mosaic", "rgb", "multispectral"];
const [flights, layers] = [byId("flight"), byId("layer")];
const nudged = new Map();
let wanted = null, wantedKey = null;

export const shownView = () => wanted;

export function listViews({ views }) {
  const dates = new Map(views.map((view) => [view.flight, view.date]));
  const names = [...dates.keys()];
  const named = (name) => !name || name.includes(dates.get(name)) ? "" : ` ${name}`;
  const chosen = dates.has(wanted?.flight) ? wanted.flight : middle(names);
  flights.replaceChildren(
    ...names.map((name) => element("option", dates.get(name) + named(name), { value: name })),
  );
  flights.value = chosen;
  showFlight();
}

// In the middle of a season the plots show best.
const middle = (names) => names.includes("") ? "" : names[Math.floor((names.length - 1) / 2)];

export function flip(step) {
  if (!flights.options[flights.selectedIndex + step]) return;
  flights.selectedIndex += step;
  flights.onchange();
}

function showFlight() {
  const own = session.state.views.filter((view) => view.flight === flights.value);
  const byKey = (key) => own.find((view) => view.key === key);
  const view = [wantedKey, ...FIRST_KEYS].map(byKey).find(Boolean) ?? own[0];
  layers.replaceChildren(...own.map(({ key }) => element("option", key)));
  layers.value = view.key;
  byId("earlier").disabled = flights.selectedIndex === 0;
  byId("later").disabled = flights.selectedIndex === flights.length - 1;
  const [east, north] = view.shift.map((metres) => metres.toFixed(2));
  byId("shift").textContent = `Shifted ${east} m east, ${north} m north`;
  showView(view);
}

async function showView(view) {
  if (view.mark === wanted?.mark) {
    for (const layer of nudged.keys()) nudged.set(layer, [0, 0]);
    return slidePicture(0, 0);
  }
  wanted = view;
  const earlier = [...nudged.keys()];
  for (const layer of earlier) layer.off("load tileloadstart tileload tileabort");
  const removeEarlier = () => earlier.forEach((layer) => nudged.delete(layer.remove()));
  setTimeout(removeEarlier, OVERLAP_MS);
  byId("map").ariaBusy = "true";
  const found = await ask(`pictures/${view.mark}`).catch((fault) => ({ error: fault.message }));
  if (view.mark !== wanted.mark) return;
  if (found.error) {
    byId("map").ariaBusy = "false";
    return say([], found.error);
  }
  const [west, south, east, north] = found.bounds;
  const layer = L.tileLayer(`pictures/${view.mark}/{z}/{x}/{y}`, {
    bounds: [[south, west], [north, east]],
    minZoom: map.getMinZoom(),
    maxNativeZoom: Math.ceil(Math.log2(8 / found.pixelM)),
    updateWhenZooming: false,
  });
  watch(layer.on("load", removeEarlier));
  nudged.set(layer, [0, 0]);
  map.fire("picture", { box: found.bounds });
  if (!layer.addTo(map).isLoading()) byId("map").ariaBusy = "false";
}

function watch(layer) {
  let asked = 0, done = 0, began = 0;
  const report = () => {
    const slow = performance.now() - began > SLOW_MS;
    const why = slow ? " A mosaic without overviews is slow the first time." : "";
    byId("loading").textContent = `Drawing the mosaic: ${done} of ${asked}.${why}`;
  };
  layer.on("loading", () => [asked, done, began] = [0, 0, performance.now()]);
  layer.on("tileloadstart", () => {
    byId("map").ariaBusy = "true";
    report(asked += 1);
  });
  layer.on("tileload tileabort", () => report(done += 1));
  layer.on("load", () => {
    byId("loading").textContent = "";
    byId("map").ariaBusy = "false";
  });
  layer.once("tileerror", async ({ tile }) => {
    const { error } = await ask(tile.src).catch((fault) => ({ error: fault.message }));
    say([], error);
  });
}

/** With `kept`, it stays there until the server's picture of the moved flight replaces it. */
export function slidePicture(east, north, kept = false) {
  for (const [layer, before] of nudged) {
    const now = [before[0] + east, before[1] + north];
    if (layer.getContainer()) slide(layer.getContainer(), ...now);
    if (kept) nudged.set(layer, now);
  }
}

flights.onchange = () => {
  showFlight();
  map.fire("flightchange");
};
layers.onchange = () => {
  wantedKey = layers.value;
  showFlight();
};
byId("earlier").onclick = () => flip(-1);
byId("later").onclick = () => flip(1);
byId("brightness").oninput = ({ target }) => {
  map.getPane("tilePane").style.filter = `brightness(${target.value})`;
};
