// The table of varieties: sorted, searched, and with only some of its rows drawn.
import { byId, element, isKnown } from "page/basics.js";
import { download } from "page/download.js";
import { fixed } from "page/numbers.js";
import { columnsOf } from "varieties/columns.js";
import { weightsOf } from "varieties/weights.js";

const FIRST_ROWS = 20, MORE_ROWS = 100, AROUND_CUT = 3, MOST_CHECKS = 20, MOST_PRINTED = 1000;
const names = new Intl.Collator("en", { numeric: true });
/** Search ignores case, accents and doubled spaces. */
const plain = (text) => text.normalize("NFD").replace(/\p{M}|\s(?=\s)/gu, "").toLowerCase().trim();

function comparing({ value }, descending) {
  return (a, b) => {
    const [x, y] = [value(a), value(b)];
    if (!isKnown(x) || !isKnown(y)) return isKnown(y) - isKnown(x);
    return (typeof x === "string" ? names.compare(x, y) : x - y) * (descending ? -1 : 1);
  };
}

/** The varieties that have a plot to distrust, or a record that looks mistyped. */
function doubtedOf(board) {
  const items = [
    ...document.querySelectorAll("#plots_to_distrust li, #suspected_typing_errors li"),
  ];
  const own = items.filter((item) => board.trials.includes(item.dataset.trial));
  return new Set(own.map((item) => plain(item.querySelector(".variety").textContent)));
}

export class VarietyTable {
  /** `toggle` is called with the variety whose row is pressed. */
  constructor(board, toggle) {
    Object.assign(this, { board, toggle, query: "", sorted: null, chosen: null, panel: null });
    this.unfolded = new Set();
    this.table = byId("ranking");
    this.doubted = doubtedOf(board);
  }

  search(query) {
    this.query = plain(query);
    this.unfolded.clear();
    this.draw();
  }

  sortBy({ key, descending = false }) {
    const again = key === this.order.key;
    this.sorted = { key, descending: again ? !this.order.descending : descending };
    this.unfolded.clear();
    this.draw();
  }

  /** The chosen order, unless its column went with a change of weights. */
  get order() {
    const isThere = this.columns.some((own) => own.key === this.sorted?.key);
    return isThere ? this.sorted : { key: this.columns[0].key, descending: false };
  }

  /** Every row that the search finds, in order. */
  get rows() {
    const { ranked, varieties } = this.board, { key, descending } = this.order;
    const all = [...ranked, ...varieties.filter((own) => !isKnown(own.rank))];
    const found = this.query ? all.filter((own) => plain(own.name).includes(this.query)) : all;
    return found.sort(comparing(this.columns.find((own) => own.key === key), descending));
  }

  /** Paper cannot be unfolded, so it has all the selected. */
  draw(isForPaper = false) {
    const focused = this.table.contains(document.activeElement) && document.activeElement;
    this.columns = columnsOf(this.board);
    const rows = this.rows, values = this.columns.filter((own) => own.kind === "value");
    this.table.style.setProperty("--values", values.filter((own) => !own.isAside).length || 1);
    this.table.tHead.replaceChildren(element("tr", this.columns.map((own) => this.heading(own))));
    this.table.tBodies[0].replaceChildren(...this.body(rows, isForPaper ? MOST_PRINTED : 0));
    const all = `${fixed(this.board.varieties.length)} varieties`;
    byId("shown").textContent = this.query ? `${fixed(rows.length)} of ${all} match` : all;
    if (focused) (focused.isConnected ? focused : this.find(focused.dataset.key))?.focus();
  }

  find(key) {
    return [...this.table.querySelectorAll("[data-key]")].find((own) => own.dataset.key === key);
  }

  heading(column) {
    const button = element("button", column.label, { onclick: () => this.sortBy(column) });
    button.dataset.key = column.key;
    const hint = column.hint && element("small", column.hint);
    const cell = element("th", [button, hint], { scope: "col", className: column.kind });
    cell.dataset.label = column.label;
    cell.classList.toggle("aside", Boolean(column.isAside));
    const { key, descending } = this.order;
    if (key === column.key) cell.ariaSort = descending ? "descending" : "ascending";
    return cell;
  }

  /** The first rows, those at the cut, the checks and the chosen one. The rest are folded. */
  *body(rows, mostSelected) {
    const { key, descending } = this.order;
    const hasCut = key === this.columns[0].key && !descending && !this.query;
    const cut = hasCut ? rows.findLastIndex((own) => own.isSelected) : -1;
    const checks = new Set(this.board.checks.slice(0, MOST_CHECKS));
    const isShown = (own, at) =>
      at < FIRST_ROWS || (cut >= 0 && Math.abs(at - cut - 0.5) < AROUND_CUT) || checks.has(own) ||
      (own.isSelected && at < mostSelected) || this.unfolded.has(own) || own === this.chosen ||
      own === this.panel?.variety;
    let folded = [];
    for (const [at, own] of rows.entries()) {
      if (!isShown(own, at)) {
        folded.push(own);
        continue;
      }
      if (folded.length) yield this.fold(folded);
      folded = [];
      yield this.row(own);
      if (own === this.panel?.variety) yield this.across(this.panel.element, "opened");
      if (at === cut) yield this.across(this.cutText(), "cut");
    }
    if (folded.length) yield this.fold(folded);
    if (!rows.length) yield this.across("No variety has that in its name.", "folded");
  }

  cutText() {
    const count = fixed(this.board.selected.length), { checks, isAsSaved } = this.board;
    const text = isAsSaved ? `${count} are selected` : `${count} are above it at these weights`;
    return `The cut: ${text}${checks.length ? ", not counting checks." : "."}`;
  }

  row(variety) {
    const cells = this.columns.map(({ kind, label, draw, isAside = false }) => {
      const cell = element(kind === "name" ? "th" : "td", draw(variety), { className: kind });
      cell.dataset.label = label;
      cell.classList.toggle("aside", isAside);
      return cell;
    });
    const className = this.board.standingOf(variety).kind;
    const row = element("tr", cells, { className, onclick: () => this.toggle(variety) });
    row.classList.add("variety");
    row.classList.toggle("chosen", variety === this.chosen);
    const button = row.querySelector("button");
    button.dataset.key = `row ${variety.at}`;
    if (this.doubted.has(plain(variety.name))) {
      Object.assign(button, { title: "One of its plots is in doubt" }).classList.add("doubted");
    }
    button.ariaExpanded = variety === this.panel?.variety;
    return row;
  }

  fold(varieties) {
    const next = varieties.slice(0, MORE_ROWS), count = fixed(varieties.length);
    const onclick = () => {
      next.forEach((own) => this.unfolded.add(own));
      this.draw();
    };
    const rest = varieties.length > next.length ? `: show the next ${next.length}` : ": show";
    const text = [`${count} more`, element("span", rest, { className: "on-screen" })];
    const button = element("button", text, { className: "link", onclick });
    // The keyboard goes on from the first of the new rows.
    button.dataset.key = `row ${next[0].at}`;
    return this.across(button, "folded");
  }

  across(content, className) {
    return element("tr", element("td", content, { colSpan: this.columns.length }), { className });
  }

  /** All the rows that the search finds, with the weights that they were ranked by. */
  download() {
    const { name, traits, decides, simulated } = this.board;
    const saved = this.columns.flatMap((own) => own.saved);
    const used = weightsOf(this.board);
    if (decides && traits.length > 1) saved.push(["weights", () => used]);
    if (simulated) saved.push(["simulated", () => true]);
    const rows = this.rows.map((own) => saved.map(([, value]) => value(own)));
    download(`varieties_${name}`, [saved.map(([heading]) => heading), ...rows]);
  }
}
