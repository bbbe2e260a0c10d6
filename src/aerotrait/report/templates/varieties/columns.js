// The columns of the table: how each is headed, drawn, sorted and downloaded.
import { extent } from "map/fields.js";
import { element, isKnown } from "page/basics.js";
import { fixed, mean, percent } from "page/numbers.js";

export const labelOf = ({ name, unit, averaged }) =>
  name + (unit ? ` (${unit})` : "") + (averaged ? `, ${averaged}` : "");

export function aimOf({ better, min, max, classes }, withDirection = true) {
  const aim = typeof better === "string" ? `${better} is better` : `best at ${better}`;
  const scale = classes.length
    ? `0 is ${classes[0]}, ${classes.length - 1} ${classes.at(-1)}`
    : null;
  const limits = [isKnown(min) ? `at least ${min}` : null, isKnown(max) ? `at most ${max}` : null];
  return [withDirection ? aim : null, ...limits, scale].filter(isKnown).join("; ");
}

const rounded = (value, decimals) => isKnown(value) ? Number(value.toFixed(decimals)) : null;

/** A number, and its interval as a line. All rows share the scale, and the checks' mark. */
function withInterval(board, { label, decimals, value, lower, upper, ...rest }) {
  const [low, high] = extent(board.varieties.flatMap((own) => [lower(own), upper(own)]));
  const place = (at) => `${(100 * (at - low) / (high - low || 1)).toFixed(1)}%`;
  const marked = board.checks.length ? board.checks : board.varieties;
  const mark = place(mean(marked.map(value).filter(isKnown)) ?? low);
  const draw = (own) => {
    if (!isKnown(value(own))) return "–";
    const [from, at, to] = [lower, value, upper].map((part) => part(own));
    const style = `--from: ${place(from)}; --at: ${place(at)}; --to: ${place(to)}; --mark: ${mark}`;
    const title = `${fixed(from, decimals)} to ${fixed(to, decimals)}`;
    const line = { className: "interval", style, title, role: "img", ariaLabel: title };
    const parts = [element("span", fixed(at, decimals)), element("span", element("i"), line)];
    return element("div", parts, { className: "estimate" });
  };
  const saved = [[label, value], [`${label} lower`, lower], [`${label} upper`, upper]]
    .map(([name, part]) => [name, (own) => rounded(part(own), decimals)]);
  return { label, kind: "value", value, draw, saved, descending: true, ...rest };
}

function indexColumn(board) {
  const bound = (side) => (own) =>
    isKnown(own.index) ? own.index + side * board.z * Math.sqrt(own.variance) : null;
  const parts = { value: (own) => own.index, lower: bound(-1), upper: bound(1) };
  return withInterval(board, {
    label: "index",
    hint: "the traits together",
    decimals: 2,
    ...parts,
  });
}

function traitColumn(board, trait, weight) {
  const [value, lower, upper] = [trait.estimate, trait.lower, trait.upper]
    .map((values) => ({ at }) => values[at]);
  const hint = aimOf(trait, weight > 0 || !trait.isAssumed);
  const about = { label: labelOf(trait), hint, decimals: trait.decimals };
  const descending = trait.better !== "lower";
  return withInterval(board, { ...about, value, lower, upper, descending, isAside: !weight });
}

function decisionColumn(board) {
  const text = (own) => board.standingOf(own).text;
  const draw = (own) => [
    element("span", text(own), { className: "pill" }),
    own.fails ? element("small", ` fails ${own.fails}`) : null,
  ];
  const order = ["keep", "above the cut", "borderline", "check"].reverse();
  const saved = [
    [board.isAsSaved ? "decision" : "standing", text],
    ["selected", (own) => own.isSelected],
    ["fails", (own) => own.fails],
  ];
  const value = (own) => order.indexOf(text(own));
  const label = board.isAsSaved ? "decision" : "standing";
  return { label, kind: "decision", value, draw, saved, descending: true };
}

/** These come from draws that Python made for the saved weights, and hold for no others. */
function chanceColumns() {
  const chance = ({ saved }) => saved.p_top;
  const [best, worst] = [({ saved }) => saved.rank_best, ({ saved }) => saved.rank_worst];
  return [{
    label: "chance of a place",
    kind: "n",
    value: chance,
    draw: (own) => percent(chance(own)),
    saved: [["chance of a place", (own) => rounded(chance(own), 2)]],
    descending: true,
  }, {
    label: "could rank",
    kind: "n",
    value: worst,
    draw: (own) => isKnown(best(own)) ? `${fixed(best(own))} to ${fixed(worst(own))}` : "–",
    saved: [["best rank", best], ["worst rank", worst]],
  }];
}

/** Each has a `value` to sort by, `draw` for its cell, and the [heading, value]s that are `saved`. */
export function columnsOf(board) {
  const [rank, name] = [(own) => own.rank, (own) => own.name];
  const opener = (own) => element("button", own.name, { className: "link" });
  return [
    {
      label: "rank",
      kind: "rank",
      value: rank,
      draw: (own) => fixed(own.rank),
      saved: [["rank", rank]],
    },
    { label: "variety", kind: "name", value: name, draw: opener, saved: [["variety", name]] },
    ...board.decides ? [decisionColumn(board)] : [],
    ...board.weights.filter(Boolean).length > 1 ? [indexColumn(board)] : [],
    ...board.traits.map((trait, at) => traitColumn(board, trait, board.weights[at])),
    ...board.isAsSaved ? chanceColumns() : [],
  ].map((column) => ({
    key: `${column.kind} ${column.kind === "decision" || column.label}`,
    ...column,
  }));
}
