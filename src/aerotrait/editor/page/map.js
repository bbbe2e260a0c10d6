// The map, in metres east (lng) and north (lat).

import { leaflet as L } from "./leaflet.js";

export const map = L.map("map", {
  crs: L.CRS.Simple,
  minZoom: -6,
  maxZoom: 11,
  zoomSnap: 0.25,
  attributionControl: false,
  boxZoom: false,
  doubleClickZoom: false,
  keyboard: false,
}).setView([0, 0], 3);
L.control.scale({ imperial: false }).addTo(map);

export const pixelsPerMetre = () => 2 ** map.getZoom();

export function showBox([west, south, east, north], options = {}) {
  map.fitBounds([[south, west], [north, east]], { animate: false, padding: [20, 20], ...options });
}

/** Move something on the screen without drawing it again. */
export function slide(node, east, north) {
  node.style.translate = `${east * pixelsPerMetre()}px ${-north * pixelsPerMetre()}px`;
}
