// The menus above the map. Each offers what there is for the choices before it.

import { byId, dataOf, distinct } from "page/basics.js";
import { VIEWS } from "map/colouring.js";

/** Fills a menu with [value, text] pairs, and gives the first of `wanted` that is on offer. */
function offer(name, options, wanted) {
  const menu = byId(`choose-${name}`);
  const values = options.map(([value]) => value);
  const chosen = wanted.find((value) => values.includes(value)) ?? values[0];
  menu.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  menu.value = chosen;
  menu.parentElement.hidden = options.length < 2;
  return chosen;
}

const current = (name) => byId(`choose-${name}`).selectedOptions[0]?.value;

/** The layer and the view of it that the menus ask for, after taking over what is `wanted`. */
export function chosenLayer(wanted = {}) {
  let [layers, view] = [dataOf("map").layers.filter((layer) => layer.views.length), null];
  for (const name of ["trial", "trait", "view", "map", "flight"]) {
    const valuesOf = (layer) => name === "view" ? layer.views : [layer[name]];
    let values = distinct(layers.flatMap(valuesOf));
    if (name === "view") values = Object.keys(VIEWS).filter((key) => values.includes(key));
    const options = values.map((value) => [value, name === "view" ? VIEWS[value].name : value]);
    const latest = layers.reduce((one, other) => other.date >= one.date ? other : one);
    const chosen = offer(name, options, [
      wanted[name],
      current(name),
      name === "flight" && latest.flight,
    ]);
    layers = layers.filter((layer) => valuesOf(layer).includes(chosen));
    if (name === "view") view = chosen;
  }
  return { layer: layers[0], view };
}

let lastFlown = null;

/** The reader's choice holds until the layer is of another date. Then it is the nearest. */
export function chosenPicture(field, layer) {
  const day = Date.parse(layer.date || field.pictures.at(-1)?.date);
  const distance = (own) => own.flight === layer.flight ? -1 : Math.abs(Date.parse(own.date) - day);
  const nearest = field.pictures.toSorted((one, other) => distance(one) - distance(other))[0];
  const twice = distinct(field.pictures.map(({ date }) => date)).length < field.pictures.length;
  const options = field.pictures.map(({ flight, date }) => [flight, twice ? flight : date]);
  const kept = lastFlown === nearest && current("picture");
  const flight = offer("picture", options, [kept, nearest?.flight]);
  lastFlown = nearest;
  return field.pictures.find((picture) => picture.flight === flight);
}
