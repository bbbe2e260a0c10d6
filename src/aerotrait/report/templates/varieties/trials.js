// The plots and curves of each trial, as trial_data.py wrote them.
import { dataOf, unpack } from "page/basics.js";

const loaded = new Map();

export function trialOf(name) {
  if (!loaded.has(name)) {
    loaded.set(
      name,
      unpack(dataOf("trials").find((own) => own.name === name).plots),
    );
  }
  return loaded.get(name);
}

/** Where a variety's plots are among those of a trial. */
export function placesOf(board, trial, variety) {
  return board.owners.get(trial).flatMap((owner, at) => owner === variety.at ? [at] : []);
}

/** The variety that another part of the page means, if this board has it. */
export async function varietyOf(board, { trial, plots }) {
  if (!board.owners.has(trial)) return null;
  const [{ ids }, wanted] = [await trialOf(trial), new Set(plots)];
  const owners = new Set(board.owners.get(trial).filter((_, at) => wanted.has(ids[at])));
  return owners.size === 1 && board.varieties[[...owners][0]] || null;
}
