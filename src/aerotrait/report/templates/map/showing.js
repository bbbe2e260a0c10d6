// What the map shows, following its menus and what the reader selects anywhere on the page.

import { announce, byId, dataOf, onSelect } from "page/basics.js";
import { colouring, VIEWS } from "map/colouring.js";
import { FieldMap } from "map/field_map.js";
import { loadColumns, loadField, loadFields } from "map/fields.js";
import { listenToFind } from "map/finding.js";
import { listenToGestures } from "map/gestures.js";
import { chosenLayer, chosenPicture } from "map/menus.js";
import { describe, showPictures } from "map/panel.js";
import { loadPicture } from "map/pictures.js";
import { listenToPrinting } from "map/printing.js";
import { showTrend } from "map/trend.js";

let map = null;
let queue = Promise.resolve();

/** Loading takes time, so changes wait for those before them. */
function inTurn(change) {
  map.canvas.ariaBusy = true;
  const own = queue = queue.then(change).catch(reportError).then(() => {
    if (queue === own) map.canvas.ariaBusy = false;
  });
  return own;
}

async function update(wanted) {
  const { layer, view } = chosenLayer(wanted);
  const [field, columns] = await Promise.all([loadField(layer.trial), loadColumns(layer)]);
  const shown = chosenPicture(field, layer);
  const picture = shown && await loadPicture(shown);
  const opacity = byId("opacity").valueAsNumber;
  map.show({ field, layer, columns, picture, opacity, ...colouring(layer, columns, view) });
  byId("opacity").parentElement.hidden = !picture;
  byId("legend").replaceChildren(...map.scene.legend);
  byId("map-note").textContent = [
    layer.simulated && `${dataOf("map").simulated}.`,
    `${[layer.trial, layer.date].filter(Boolean).join(", ")}.`,
    field.ofParcels ? "Each parcel has the mean of its clear pixels." : VIEWS[view].meaning,
    layer.note,
    shown && `The picture is of ${shown.date}, in ${shown.shows}.`,
  ].filter(Boolean).join(" ");
  Object.assign(byId("map-warning"), { textContent: layer.warning, hidden: !layer.warning });
  mark(map.chosen, map.related);
  await showTrend(field, layer, showOnMap);
}

const ofVariety = (field, variety) => field.plots.filter((plot) => plot.variety === variety);

function mark(plots, related = null) {
  const { field } = map.scene;
  const only = plots.length === 1 ? plots[0] : null;
  map.mark(plots, related ?? (only?.variety ? ofVariety(field, only.variety) : []));
  describe(map.scene, plots, (plot) => (choose([plot]), map.canvas.focus()));
  showPictures(field, only);
}

/** The reader chose these on the map, and the rest of the page is told. */
function choose(plots) {
  mark(plots);
  if (plots.length) scrollToValues(plots[0]);
  const [trial, variety] = [map.scene.field.name, plots[0]?.variety || null];
  announce({ trial, plots: plots.map((plot) => plot.id), variety, from: "map" });
}

/** On a phone they stand under the map. The page moves to show them, as far as the plot stays. */
function scrollToValues(plot) {
  const [shown, said] = [map.canvas, byId("plot")].map((own) => own.getBoundingClientRect());
  const { y, height } = map.view.boxOf(plot);
  const top = Math.min(said.bottom - innerHeight, shown.top + y - height);
  if (said.top >= shown.bottom && top > 0) scrollBy({ top });
}

async function goTo(field, plots) {
  if (field !== map.scene.field) await update({ trial: field.name });
  map.change((view) => plots.length === 1 ? view.approach(plots[0]) : view.reveal(plots));
  mark(plots);
}

/** A variety with no trial is looked for in the one that is shown first. */
async function follow({ trial, plots, variety }) {
  const fields = trial ? [await loadField(trial)] : [map.scene.field, ...await loadFields()];
  for (const field of fields.filter(Boolean)) {
    const named = (plots ?? []).map((id) => field.byId.get(id)).filter(Boolean);
    const found = named.length || !variety ? named : ofVariety(field, variety);
    if (found.length) return goTo(field, found);
  }
  mark([]);
}

/** While the reader types, the map only looks ahead. Giving up puts all back as it was. */
function finder() {
  let before = null;
  const putBack = async () => {
    if (!before) return;
    if (before.field !== map.scene.field) await update({ trial: before.field.name });
    map.change((view) => view.look(before.zoom, before.middle));
  };
  return {
    shownField: () => map.scene?.field,
    preview: (matches, sure) =>
      inTurn(async () => {
        before ??= { ...map.view, chosen: map.chosen };
        await putBack();
        if (sure) return goTo(sure.field, sure.plots);
        const here = matches.filter(({ field }) => field === map.scene.field);
        mark([], here.flatMap(({ plots }) => plots));
      }),
    take: ({ field, plots }) =>
      inTurn(async () => {
        before = null;
        await goTo(field, plots);
        choose(plots);
        map.canvas.focus();
      }),
    leave: () =>
      inTurn(async () => {
        await putBack();
        if (before) mark(before.chosen);
        before = null;
      }),
  };
}

/** Scrolls to the map, set to any of the menus' choices. */
async function showOnMap(wanted) {
  await inTurn(() => update(wanted));
  byId("viewer").scrollIntoView();
  map.canvas.focus({ preventScroll: true });
}

export function startMap() {
  map = new FieldMap(byId("map"), {
    onChoice: (plot) => choose(plot ? [plot] : []),
    onHover: (plot) => plot ? describe(map.scene, [plot]) : mark(map.chosen, map.related),
  });
  for (const menu of byId("viewer").querySelectorAll("select")) {
    menu.onchange = () => inTurn(update);
  }
  byId("opacity").oninput = ({ target }) =>
    map.show({ ...map.scene, opacity: target.valueAsNumber });
  byId("true-shapes").onchange = () => map.layOut();
  byId("zoom-in").onclick = () => map.change((view) => view.zoomBy(2));
  byId("zoom-out").onclick = () => map.change((view) => view.zoomBy(0.5));
  byId("zoom-all").onclick = () => map.change((view) => view.showAll());
  onSelect((detail) => detail.from !== "map" && inTurn(() => follow(detail)));
  listenToGestures(map);
  listenToFind(finder());
  inTurn(update).then(() => listenToPrinting(() => map.scene));
}
