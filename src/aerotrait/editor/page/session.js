// The server holds the plots and does all the work. The page asks, and shows the answer.

import { say } from "./elements.js";

const STOPPED = "The editor has stopped. Run aerotrait edit again.";
const listeners = [];
let queue = Promise.resolve(), waiting = 0, held = false, shown = null;

export const session = { state: null };

export const onState = (listener) => listeners.push(listener);

export async function ask(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(STOPPED)));
  if (response.headers.get("content-type")?.includes("json")) return response.json();
  if (response.status === 403) throw new Error(STOPPED);
  throw new Error(`That failed: ${await response.text()} The terminal may say more.`);
}

export const start = () => enqueue(() => ask("state"));

/** Actions take turns, each on the result of the one before. `details` may be a promise. */
export function act(action, details = {}, meanwhile = "") {
  if (meanwhile) say([meanwhile]);
  return enqueue(async () =>
    ask(`do/${action}`, { ...await details, revision: session.state.revision })
  );
}

/** While something is being dragged, an answer to an earlier step would pull it back. */
export function hold(holding) {
  held = holding;
  show();
}

function enqueue(request) {
  waiting += 1;
  document.body.ariaBusy = "true";
  queue = queue.then(request).catch((fault) => ({ error: fault.message })).then((answer) => {
    waiting -= 1;
    // Without an answer, what the page moved beforehand goes back.
    session.state = answer.state ?? (session.state && { ...session.state });
    say(answer.notes ?? [], answer.error);
    show();
    return answer;
  });
  return queue;
}

function show() {
  if (waiting || held) return;
  if (session.state !== shown) {
    shown = session.state;
    for (const listener of listeners) listener(shown);
  }
  document.body.ariaBusy = "false";
}
