// Whether one variety is really better than another, in words.
import { byId, element } from "page/basics.js";
import { fixed, percent } from "page/numbers.js";

const SURE = 0.95, LIKELY = 0.8;

function answerTo(chance) {
  if (chance >= SURE) return "Yes.";
  if (chance >= LIKELY) return "Probably, but not surely.";
  return chance > 1 - LIKELY ? "It is too close to tell." : "No.";
}

function rivalsOf(board) {
  const [first, ...others] = board.ranked.filter((own) => !own.fails);
  if (!others.length) return "";
  const count = others.filter((own) => board.chanceOfBetter(first, own) < SURE).length;
  const level = `(a chance of ${100 * SURE}% or more)`;
  if (!count) return `The first is clearly better than every other ${level}.`;
  const beaten = `${fixed(others.length - count)} of the other ${fixed(others.length)}`;
  return `The first is clearly better than ${beaten} ${level}. It may be no better than the rest.`;
}

export function compare(board) {
  const [one, other] = ["first", "second"].map((which) => {
    const input = Object.assign(byId(`compare-${which}`), { max: board.ranked.length });
    return board.ranked[input.valueAsNumber - 1];
  });
  byId("compare").hidden = board.ranked.length < 2;
  byId("rivals").textContent = rivalsOf(board);
  if (!one || !other || one === other) {
    byId("comparison").textContent = `Give two numbers from 1 to ${fixed(board.ranked.length)}.`;
    return;
  }
  const chance = board.chanceOfBetter(one, other);
  const counted = board.traits.filter((_, at) => board.weights[at]);
  const on = counted.length > 1 ? "the index" : counted[0].name;
  const failing = [one, other].filter((own) => own.fails);
  byId("comparison").replaceChildren(
    element("b", answerTo(chance)),
    ` The chance that ${one.name} is truly better than ${other.name} on ${on} is ${
      percent(chance)
    }.`,
    ...failing.map((own) => ` ${own.name} fails the limit on ${own.fails}.`),
  );
}
