// The sliders of the index, and what the page says once they have moved.
import { byId, element, isKnown } from "page/basics.js";
import { fixed } from "page/numbers.js";
import { aimOf } from "varieties/columns.js";

const MOST_NAMED = 20;

/** Where the project does not say which way is better, the reader does. */
function aimFor(board, trait, reweigh) {
  if (!trait.isAssumed) return [element("small", ` ${aimOf(trait)}`)];
  const options = ["higher", "lower"].map((way) => new Option(`${way} is better`, way));
  const onchange = () => {
    board.turn(trait);
    reweigh(board.weights);
  };
  const menu = element("select", options, { onchange, ariaLabel: `Better ${trait.name}` });
  menu.value = trait.better;
  return [" ", menu, element("small", ` ${aimOf(trait, false)}`)];
}

/** Draws the board's sliders. `reweigh` is called with all the weights when one moves. */
export function drawSliders(board, reweigh) {
  const largest = Math.max(...board.savedWeights);
  const step = 10 ** Math.floor(Math.log10(largest) - 1), max = Math.max(2 * largest, 50 * step);
  const rows = board.traits.flatMap((trait, at) => {
    const shared = { min: 0, ariaLabel: `Weight of ${trait.name}` };
    const slider = element("input", [], { type: "range", max, step, ...shared });
    const field = element("input", [], { type: "number", step: "any", ...shared });
    for (const [input, other] of [[slider, field], [field, slider]]) {
      input.value = board.weights[at];
      input.oninput = () => {
        if (!(input.valueAsNumber >= 0)) return;
        other.value = input.value;
        reweigh(board.weights.with(at, input.valueAsNumber));
      };
    }
    // What was left empty or negative goes back to the weight in use.
    field.onblur = () => (field.value = board.weights[at]);
    return [element("span", [trait.name, ...aimFor(board, trait, reweigh)]), slider, field];
  });
  byId("sliders").replaceChildren(...rows);
}

/** The `traits` of the selection in params.yaml, with the weights in use. JSON is YAML too. */
function settingsOf({ traits, weights }) {
  const entries = traits.map(({ name, isAssumed, better: way, min, max }, at) => {
    const better = isAssumed && !weights[at] ? null : way;
    const aim = Object.entries({ weight: weights[at], better, min, max });
    const parts = aim.filter(([, value]) => isKnown(value)).map((pair) => pair.join(": "));
    return `${JSON.stringify(name)}: {${parts.join(", ")}}`;
  });
  return `traits: {${entries.join(", ")}}`;
}

/** Those in use, in words. */
export function weightsOf({ traits, weights }) {
  const said = (own, at) => `${own.name} ${weights[at]} (${aimOf({ ...own, classes: [] })})`;
  return traits.flatMap((own, at) => weights[at] ? said(own, at) : []).join(", ");
}

/** Hides all that was decided at the saved weights, unless those are the weights in use. */
export function tellOfWeights(board, choice) {
  const isTried = board.decides && !board.isAsSaved;
  byId("reset-weights").hidden = byId("tried").hidden = !isTried;
  if (!board.decides) return;
  const text = "These are not the saved weights, so chances and decisions are hidden. To get " +
    `them, put this under selection ${board.name} in params.yaml, and run again:`;
  const said = [text, element("code", settingsOf(board))];
  byId("tried").replaceChildren(...board.ranked.length ? said : ["Give a trait a weight."]);
  choice.classList.toggle("is-tried", isTried);
  if (!isTried) return;
  const chips = board.selected.slice(0, MOST_NAMED)
    .map((own) => element("button", own.name, { className: "chip" }));
  const rest = board.selected.length - chips.length;
  choice.querySelector(".as-tried").replaceChildren(
    element("h2", `${fixed(board.selected.length)} varieties lead at the weights being tried`),
    element("p", `Those are ${weightsOf(board)}. This is not the saved selection.`),
    element("p", [...chips, rest ? `and ${fixed(rest)} more` : null], { className: "names" }),
  );
}
