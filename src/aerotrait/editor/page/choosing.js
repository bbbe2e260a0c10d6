// Choosing plots, and what can be done to the chosen: turning them and leaving them out.

import { byId, counted, element } from "./elements.js";
import { showBox } from "./map.js";
import { paint } from "./painting.js";
import { shownView } from "./pictures.js";
import { boxOf, chosenPlots, described, plots } from "./plots.js";
import { act } from "./session.js";

const LISTED_IDS = 4;
const form = byId("leaving");

export function choose(some) {
  plots.chosen = new Set(some.map((plot) => plot.id));
  describeChosen();
  paint();
}

export function describeChosen() {
  const some = chosenPlots();
  byId("with-chosen").disabled = !some.length;
  byId("chosen").textContent = some.length === 1
    ? described(some[0])
    : `${some.length.toLocaleString("en")} of ${counted(plots.all.length, "plot")} chosen.`;
}

export function listLeftOut(groups) {
  byId("left-out").replaceChildren(...groups.map(({ flight, reason, ids, fixed }) => {
    const named = ids.length > LISTED_IDS ? counted(ids.length, "plot") : ids.join(", ");
    const item = element("li", `${named}: ${reason}${flight ? ` (${flight})` : ""}`);
    const onclick = () => act("take-back", { ids, flight });
    if (!fixed) item.append(element("button", "Take back", { onclick }));
    return item;
  }));
}

const subject = () => ({
  ids: [...plots.chosen],
  flight: form.elements.here.checked ? shownView().flight : "",
});

form.onsubmit = (event) => {
  event.preventDefault();
  act("leave-out", { ...subject(), reason: form.elements.reason.value });
};
byId("take-back").onclick = () => act("take-back", subject());

for (const [id, way] of [["turn-left", 1], ["turn-right", -1]]) {
  byId(id).onclick = ({ shiftKey }) =>
    act("move", { ids: [...plots.chosen], turn_deg: way * (shiftKey ? 1 : 0.1) });
}

byId("find").oninput = ({ target }) => {
  const text = target.value.trim().toLowerCase();
  const matching = (test) =>
    plots.all.filter(({ id, variety }) => test(id.toLowerCase()) || test(variety.toLowerCase()));
  const exact = matching((own) => own === text);
  const found = text ? (exact.length ? exact : matching((own) => own.includes(text))) : [];
  choose(found);
  if (found.length) showBox(boxOf(found), { maxZoom: 5.5 });
};
