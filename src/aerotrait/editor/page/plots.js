// The plots as the page knows them, and which of them are chosen.

export const plots = { all: [], chosen: new Set() };

export function readPlots(given) {
  const doubtful = new Map(given?.doubtful);
  plots.all = (given?.ids ?? []).map((id, at) => ({
    id,
    variety: given.varieties[at],
    range: given.range[at],
    row: given.row[at],
    doubt: doubtful.get(id),
    whole: [],
    measured: [],
  }));
  for (const kind of ["whole", "measured"]) {
    if (!given?.[kind]) continue;
    const metres = Float64Array.from(given[kind].mm, (mm) => mm / 1000);
    let start = 0;
    given[kind].sizes.forEach((size, at) => {
      plots.all[given[kind].plots[at]][kind].push(metres.subarray(start, start += 2 * size));
    });
  }
  for (const plot of plots.all) plot.box = boxOfRings(plot.whole);
  plots.chosen = new Set(chosenPlots().map((plot) => plot.id));
}

/** Mark the plots that are left out of the trial, or of the flight that is shown. */
export function markLeftOut(groups, flight) {
  const applying = groups.filter((group) => !group.flight || group.flight === flight);
  const reasons = new Map(applying.flatMap((group) => group.ids.map((id) => [id, group.reason])));
  for (const plot of plots.all) plot.leftOut = reasons.get(plot.id);
}

export const chosenPlots = () => plots.all.filter((plot) => plots.chosen.has(plot.id));

export const boxOf = (some) => boxOfRings(some.map((plot) => plot.box));

export const overlapping = ([west, south, east, north]) => ({ box }) =>
  box[2] > west && box[0] < east && box[3] > south && box[1] < north;

function boxOfRings(rings) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const ring of rings) {
    for (let at = 0; at < ring.length; at += 1) {
      box[at % 2] = Math.min(box[at % 2], ring[at]);
      box[2 + at % 2] = Math.max(box[2 + at % 2], ring[at]);
    }
  }
  return box;
}

export function shiftChosen(east, north) {
  for (const plot of chosenPlots()) {
    for (const ring of [...plot.whole, ...plot.measured, plot.box]) {
      for (let at = 0; at < ring.length; at += 1) ring[at] += at % 2 ? north : east;
    }
  }
}

export function plotAt({ lng: x, lat: y }) {
  const near = ({ box }) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3];
  const found = plots.all.filter((plot) => near(plot) && holds(plot.whole, x, y));
  return found.find((plot) => plots.chosen.has(plot.id)) ?? found[0];
}

function holds(rings, x, y) {
  let inside = false;
  for (const ring of rings) {
    for (let at = 2; at < ring.length; at += 2) {
      const [x0, y0, x1, y1] = ring.subarray(at - 2, at + 2);
      if (y0 > y !== y1 > y && x < x0 + (y - y0) * (x1 - x0) / (y1 - y0)) inside = !inside;
    }
  }
  return inside;
}

export function described({ id, variety, leftOut, doubt }) {
  return [`Plot ${id}`, variety, leftOut && `left out: ${leftOut}`, doubt].filter(Boolean).join(
    ", ",
  );
}
