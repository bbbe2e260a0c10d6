// Find: plots by their ID or their variety, in any trial.

import { byId, element } from "page/basics.js";
import { loadFields } from "map/fields.js";

const MOST_OFFERED = 8;

/** Each match is {field, plots, name}. Whole matches come first, and the shown trial's. */
function matchesOf(fields, typed) {
  const matches = [];
  for (const field of fields) {
    const varieties = new Map();
    for (const plot of field.plots) {
      if (plot.id.toLowerCase().includes(typed)) {
        matches.push({ field, plots: [plot], name: plot.id });
      }
      if (!plot.variety.toLowerCase().includes(typed)) continue;
      if (!varieties.has(plot.variety)) varieties.set(plot.variety, []);
      varieties.get(plot.variety).push(plot);
    }
    for (const [name, plots] of varieties) matches.push({ field, plots, name, variety: name });
  }
  for (const match of matches) match.whole = match.name.toLowerCase() === typed;
  return matches.sort((one, other) => other.whole - one.whole);
}

function saidOf(matches, text) {
  if (!matches.length) return `No plot or variety has “${text}” in its name.`;
  if (matches.length === 1) return "1 match:";
  const first = matches.length > MOST_OFFERED ? `, of which the first ${MOST_OFFERED} are` : "";
  return `${matches.length.toLocaleString("en")} matches${first}:`;
}

/**
 * `preview(matches, sure)` is called as the reader types, with the match that is plainly meant if
 * there is one. `take(match)` is called for the one they pick, and `leave()` when they give up.
 */
export function listenToFind({ shownField, preview, take, leave }) {
  const [input, results] = [byId("find"), byId("found")];
  let matches = [];
  const close = () => {
    input.value = "";
    [input.ariaInvalid, matches] = [false, []];
    results.replaceChildren();
  };
  const pick = (match) => {
    close();
    take(match);
  };
  const giveUp = () => {
    close();
    leave();
  };
  const button = (match, trials) => {
    const where = trials > 1 ? ` in ${match.field.name}` : "";
    const name = match.variety ?? `${match.field.ofParcels ? "Parcel" : "Plot"} ${match.name}`;
    return element("button", name + where, { onclick: () => pick(match) });
  };
  let searching = null;
  const search = async () => {
    const [fields, text] = [await loadFields(), input.value.trim()];
    if (!text) return giveUp();
    const here = (field) => field === shownField();
    matches = matchesOf(
      fields.toSorted((one, other) => here(other) - here(one)),
      text.toLowerCase(),
    );
    input.ariaInvalid = !matches.length;
    results.replaceChildren(
      element("span", saidOf(matches, text)),
      ...matches.slice(0, MOST_OFFERED).map((match) => button(match, fields.length)),
      element("button", "Cancel", { onclick: () => (giveUp(), input.focus()) }),
    );
    const whole = matches.filter((match) => match.whole && here(match.field));
    preview(matches, whole.length === 1 ? whole[0] : matches.length === 1 ? matches[0] : null);
  };
  // A space is no search yet, but must not be wiped either.
  input.oninput = () => searching = input.value.trim() || !input.value ? search() : null;
  input.onkeydown = async (event) => {
    if (event.key === "ArrowDown") {
      event.preventDefault();
      results.querySelector("button")?.focus();
    }
    if (event.key !== "Enter") return;
    await searching;
    const whole = matches.filter((match) => match.whole);
    if (matches.length === 1 || whole.length === 1) pick(matches[0]);
    else if (matches.length) results.querySelector("button").focus();
  };
  for (const part of [input, results]) {
    part.addEventListener("keydown", ({ key }) => {
      if (key !== "Escape") return;
      if (input.value) giveUp();
      if (part === results) input.focus();
    });
  }
}
