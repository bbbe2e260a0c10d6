// A trait's raw values, field trend and residuals, side by side under the map.

import { byId, dataOf, element } from "page/basics.js";
import { colouring, VIEWS } from "map/colouring.js";
import { drawField } from "map/drawing.js";
import { loadColumns } from "map/fields.js";
import { View } from "map/view.js";

const [WIDTH, MOST_HEIGHT] = [400, 300];

let shown = null;

/** The analysis of the same trait as a layer, on the nearest date. Failing that, the first. */
function analysisFor(layer) {
  const all = dataOf("map").layers
    .filter(({ trial, views }) => trial === layer.trial && views.includes("trend"));
  const days = (own) => Math.abs(Date.parse(own.date) - Date.parse(layer.date)) || 0;
  const same = all.filter(({ trait }) => trait === layer.trait);
  return same.sort((one, other) => days(one) - days(other))[0] ?? all[0];
}

/** `open(wanted)` puts one of the three on the map. */
export async function showTrend(field, mapped, open) {
  const layer = analysisFor(mapped);
  if (layer === shown) return;
  shown = layer;
  const columns = layer && await loadColumns(layer);
  const figure = (view) => {
    const { legend: [name, ...legend], ...colours } = colouring(layer, columns, view);
    const canvas = drawField(new View(field, WIDTH, MOST_HEIGHT), { field, ...colours }, 2);
    const onclick = () => open({ trait: layer.trait, view, flight: layer.flight });
    const ariaLabel = `Show on the map: ${name.textContent}`;
    return element("figure", [
      element("p", [name, ` ${layer.date}`]),
      element("button", canvas, { onclick, ariaLabel, title: "Show on the map" }),
      element("div", legend, { className: "legend" }),
      element("figcaption", VIEWS[view].meaning),
    ]);
  };
  byId("trend").replaceChildren(...(layer ? ["raw", "trend", "residual"] : []).map(figure));
}
