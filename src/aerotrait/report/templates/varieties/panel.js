// What a variety opens: its values, its plots, its curves and its plots' pictures.
import { plotPictures } from "map/pictures.js";
import { announce, byId, element, isKnown } from "page/basics.js";
import { fixed, percent } from "page/numbers.js";
import { labelOf } from "varieties/columns.js";
import { addCurves } from "varieties/curves.js";
import { placesOf, trialOf } from "varieties/trials.js";

// A check of a large nursery has hundreds of plots.
const PLOTS_AT_ONCE = 12;
const MOST_CHECKS = 5;

function valuesOf(board, { at }) {
  const parts = board.traits.map(({ estimate, lower, upper, decimals, ...trait }) => {
    const [value, from, to] = [estimate, lower, upper].map((own) => fixed(own[at], decimals));
    return `${labelOf(trait)} ${isKnown(estimate[at]) ? `${value} (${from} to ${to})` : "unknown"}`;
  });
  return `${parts.join("; ")}.`;
}

function againstChecks(board, variety) {
  const checks = board.checks.filter((own) => own !== variety && isKnown(own.index));
  if (!checks.length || !isKnown(variety.index)) return "";
  const parts = checks.sort((a, b) => b.index - a.index).slice(0, MOST_CHECKS)
    .map((own) => `${own.name} ${percent(board.chanceOfBetter(variety, own))}`);
  return ` Its chance of being truly better than the checks: ${parts.join(", ")}.`;
}

/** What the lists under "What to do" say of a plot. */
function notesOn(trial, id) {
  return [...document.querySelectorAll(".chore li")]
    .filter(({ dataset }) => dataset.trial === trial && dataset.plot === id)
    .map((item) => item.querySelector(".why").textContent).join(" ");
}

function cellOf({ value, measured, decimals }, at) {
  const shown = (own) => typeof own === "number" ? String(Number(own.toPrecision(6))) : own ?? "–";
  const predicted = value && (isKnown(decimals) ? fixed(value[at], decimals) : value[at] ?? "–");
  return element("td", [
    element("div", [shown(measured[at]), element("small", " measured")]),
    value && element("div", [predicted, element("small", " predicted")]),
  ]);
}

function mapButton(text, detail) {
  if (!byId("viewer")) return text;
  const onclick = () => {
    announce({ ...detail, from: "varieties" });
    byId("viewer").scrollIntoView();
  };
  return element("button", text, { className: "link", title: "Show on the map", onclick });
}

const days = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
const dayOf = (date) => days.format(new Date(date));

async function addPictures(parent, trial, id) {
  const part = element("div", [], { className: "pictured" });
  parent.append(part);
  const figures = (await plotPictures(trial, id))
    .map(({ date, canvas }) => element("figure", [canvas, element("figcaption", dayOf(date))]));
  if (!figures.length) return;
  part.append(
    element("h4", `Plot ${id} on each date`),
    element("div", figures, { className: "dates" }),
  );
}

export class Panel {
  constructor(board, variety) {
    Object.assign(this, { board, variety, removals: [], summary: element("p") });
    this.element = element("div", this.summary, { className: "panel", ariaBusy: true });
    this.describe();
  }

  /** The part that depends on the weights. */
  describe() {
    const { board, variety } = this;
    this.summary.textContent = valuesOf(board, variety) + againstChecks(board, variety);
  }

  async fill() {
    const { board, variety } = this;
    const grown = board.trials.filter((own) => placesOf(board, own, variety).length);
    const trials = await Promise.all(grown.map(trialOf));
    if (this.isClosed) return;
    const pictures = grown.map((name, at) => this.addTrial(name, trials[at]));
    const plots = grown.slice(0, 1).flatMap((name) => this.idsIn(name, trials[0]));
    announce({ trial: grown[0], plots, variety: variety.name, from: "varieties" });
    await Promise.all(pictures);
    this.element.ariaBusy = false;
  }

  idsIn(name, { ids }) {
    return placesOf(this.board, name, this.variety).map((at) => ids[at]);
  }

  addTrial(name, trial) {
    const { board, variety } = this, places = placesOf(board, name, variety);
    const detail = { trial: name, plots: this.idsIn(name, trial), variety: variety.name };
    const title = `Its ${
      places.length === 1 ? "plot" : `${fixed(places.length)} plots`
    } in ${name}`;
    const link = byId("viewer") && mapButton("Show on the map", detail);
    link?.classList.add("on-screen");
    const headings = ["plot", ...trial.columns.map((own) => own.label), ""];
    const values = element("table", element("tr", headings.map((own) => element("th", own))));
    const pictures = element("div"), more = element("button", [], { className: "link" });
    this.element.append(
      element("div", [element("h4", title), link], { className: "heading" }),
      element("div", values, { className: "scroll", tabIndex: 0 }),
      more,
    );
    this.addSeason(name, trial);
    this.element.append(pictures);
    const waiting = [...places];
    more.onclick = () => {
      const next = waiting.splice(0, PLOTS_AT_ONCE);
      Object.assign(more, { hidden: !waiting.length, textContent: `${waiting.length} more plots` });
      values.append(...next.map((at) => this.plotRow(name, trial, at)));
      return Promise.all(next.map((at) => addPictures(pictures, name, trial.ids[at])));
    };
    return more.onclick();
  }

  plotRow(name, { ids, columns }, at) {
    const link = mapButton(ids[at], { trial: name, plots: [ids[at]], variety: this.variety.name });
    return element("tr", [
      element("th", link, { scope: "row" }),
      ...columns.map((own) => cellOf(own, at)),
      element("td", notesOn(name, ids[at]), { className: "note long" }),
    ]);
  }

  addSeason(name, { curves, curveRows }) {
    const lineOf = (own) => ({
      name: own.name,
      row: curveRows[placesOf(this.board, name, own)[0]],
    });
    const checks = this.board.checks.map(lineOf).filter((own) => isKnown(own.row));
    const flown = curves.filter((own) => own.dates.length > 1);
    if (flown.length) {
      this.removals.push(addCurves(this.element, flown, lineOf(this.variety), checks));
    }
  }

  close() {
    this.isClosed = true;
    this.removals.forEach((remove) => remove());
  }
}
