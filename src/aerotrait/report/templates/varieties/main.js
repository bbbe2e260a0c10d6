// The section on varieties: it ties the table to its controls, the opening and the map.
import { announce, byId, dataOf, element, onSelect } from "page/basics.js";
import { Board } from "varieties/board.js";
import { compare } from "varieties/comparison.js";
import { Panel } from "varieties/panel.js";
import { VarietyTable } from "varieties/table.js";
import { varietyOf } from "varieties/trials.js";
import { drawSliders, tellOfWeights } from "varieties/weights.js";

const boards = new Map();
let board, table, choice;

function noteOn({ label, level, checks, isAsSaved }) {
  const mark = checks.length ? "the checks' mean" : "the mean of all";
  const chance = " “Chance of a place” is that of truly being among the best, as many as are kept.";
  return `${label}. Values are adjusted for the field. Each line holds the true value with a ` +
    `chance of ${Math.round(100 * level)}%, and the upright mark is ${mark}.` +
    (isAsSaved ? chance : "") +
    (table.doubted.size ? " ⚠︎ marks a variety with a plot in doubt." : "");
}

function reweigh(weights) {
  board.rank(weights);
  table.panel?.describe();
  table.draw();
  compare(board);
  tellOfWeights(board, choice);
  byId("board-note").textContent = noteOn(board);
}

function toggle(variety) {
  const isOpen = table.panel?.variety === variety;
  const top = () => table.find(`row ${variety.at}`)?.getBoundingClientRect().top, before = top();
  table.panel?.close();
  table.panel = isOpen ? null : new Panel(board, variety);
  table.chosen = isOpen ? null : variety;
  table.unfolded.add(variety);
  table.draw();
  // Closing a panel further up must not move the row from under the pointer.
  scrollBy(0, top() - before || 0);
  if (!isOpen) return table.panel.fill();
  announce({ trial: board.trials[0], plots: [], variety: null, from: "varieties" });
}

async function show(at) {
  if (!boards.has(at)) boards.set(at, Board.load(dataOf("boards")[at]));
  board = await boards.get(at);
  table?.panel?.close();
  table = new VarietyTable(board, toggle);
  choice = document.querySelector(`.choice[data-board="${at}"]`);
  byId("choose-board").value = at;
  byId("search").value = "";
  byId("compare-first").value = 1;
  byId("compare-second").value = Math.min(10, board.ranked.length);
  byId("weights").hidden = !board.decides || board.traits.length < 2;
  byId("rank-by-label").hidden = board.decides || board.traits.length < 2;
  byId("rank-by").replaceChildren(...board.traits.map((own) => element("option", own.name)));
  byId("rank-by").selectedIndex = board.weights.indexOf(1);
  drawSliders(board, reweigh);
  reweigh(board.weights);
  Object.assign(byId("board"), { hidden: false, ariaBusy: false });
}

/** Opens a variety of the board that is shown, and goes there. */
function goTo(variety) {
  byId("search").value = "";
  table.search("");
  if (table.panel?.variety !== variety) toggle(variety);
  const button = table.find(`row ${variety.at}`);
  button.focus();
  button.scrollIntoView();
}

/** For the names at the top of the page. */
async function openNamed({ target, currentTarget }) {
  if (!target.matches(".chip")) return;
  if (currentTarget !== choice) await show(Number(currentTarget.dataset.board));
  goTo(board.varieties.find((own) => own.name === target.textContent));
}

/** Marks the variety of the plots that were chosen elsewhere, or opens it. */
async function follow(detail) {
  if (detail.from === "varieties") return;
  const other = dataOf("boards").findIndex((own) => own.trials.includes(detail.trial));
  if (!board.trials.includes(detail.trial) && other >= 0) await show(other);
  table.chosen = await varietyOf(board, detail);
  if (detail.open && table.chosen) goTo(table.chosen);
  else table.draw();
}

function listen() {
  byId("choose-board").onchange = ({ target }) => show(Number(target.value));
  byId("search").oninput = ({ target }) => table.search(target.value);
  byId("download").onclick = () => table.download();
  byId("compare").oninput = () => compare(board);
  byId("rank-by").onchange = ({ target }) =>
    reweigh(board.traits.map((_, at) => Number(at === target.selectedIndex)));
  byId("reset-weights").onclick = () => {
    board.traits.filter((own) => own.isTurned).forEach((own) => board.turn(own));
    reweigh(board.savedWeights);
    drawSliders(board, reweigh);
    byId("sliders").querySelector("input").focus();
  };
  byId("ranking").onkeydown = ({ key }) => {
    const variety = table.panel?.variety;
    if (key !== "Escape" || !variety) return;
    toggle(variety);
    table.find(`row ${variety.at}`)?.focus();
  };
  for (const own of document.querySelectorAll(".choice")) own.onclick = openNamed;
  onSelect(follow);
  addEventListener("beforeprint", () => table.draw(true));
  addEventListener("afterprint", () => table.draw());
}

if (dataOf("boards")) show(0).then(listen);
