// What all of the page's modules share. Users' text reaches the page as text only, never as HTML.

export const byId = (id) => document.getElementById(id);
export const isKnown = (value) => value !== null && value !== undefined;
export const distinct = (values) => [...new Set(values)];

/** A new element. Its `content` is a text, an element or a list of them. */
export function element(tag, content = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[content].flat().filter(isKnown));
  return made;
}

const parsed = new Map();

/** The JSON that page.py wrote under this name, or null if the page has none. */
export function dataOf(name) {
  if (!parsed.has(name)) parsed.set(name, JSON.parse(byId(`${name}-data`)?.textContent ?? "null"));
  return parsed.get(name);
}

/** What `inlining.packed` compressed. */
export function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/** Tells the other parts of the page what the reader chose: {trial, plots, variety, from, open}. */
export function announce(detail) {
  document.dispatchEvent(new CustomEvent("select", { detail }));
}

/** Listens to `announce`. The browser has a "select" event too, for text marked in a field. */
export function onSelect(listener) {
  document.addEventListener("select", (event) => event.detail?.from && listener(event.detail));
}
