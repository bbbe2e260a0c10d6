// Shows each answer of the server, and sends what the buttons and keys ask for.

import { describeChosen, listLeftOut } from "./choosing.js";
import { cancel, finishSteps, setTool, step } from "./dragging.js";
import { showCorners } from "./drawing.js";
import { byId, element, say, upload } from "./elements.js";
import "./fitting.js";
import { map, showBox } from "./map.js";
import { paint } from "./painting.js";
import { flip, listViews, shownView } from "./pictures.js";
import { boxOf, markLeftOut, overlapping, plots, readPlots } from "./plots.js";
import { act, ask, onState, session, start } from "./session.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const buffer = byId("buffer").elements;
let closed = false;

function showPlots() {
  markLeftOut(session.state.leftOut, shownView().flight);
  describeChosen();
  paint();
}

onState((state) => {
  const first = !shownView();
  byId("trial").textContent = `Plots of ${state.trial}`;
  document.title = `${state.unsaved ? "• " : ""}${state.trial}: aerotrait edit`;
  byId("undo").disabled = !state.canUndo;
  byId("redo").disabled = !state.canRedo;
  byId("save").disabled = !state.unsaved;
  byId("with-plots").disabled = !state.plots;
  for (const side of ["along", "across"]) {
    if (buffer[side] !== document.activeElement || !buffer[side].dataset.typed) {
      buffer[side].value = state.buffer[side];
    }
  }
  byId("absent").textContent = state.plots?.absent ?? "";
  byId("absent").hidden = !state.plots?.absent;
  readPlots(state.plots);
  listLeftOut(state.leftOut);
  showCorners(state);
  if (first && state.plots) showBox(boxOf(plots.all));
  listViews(state);
  if (first) setTool(state.plots ? "map" : "corners");
  showPlots();
});
map.on("flightchange", showPlots);

let framed = false;
map.on("picture", ({ box }) => {
  const under = plots.all.some(overlapping(box));
  if (plots.all.length && !under) {
    say(
      [],
      "No plot lies on this picture. Is it of another field, or its coordinate system wrong?",
    );
  }
  if (!framed && !under) showBox(box);
  framed = true;
});

for (const action of ["undo", "redo"]) byId(action).onclick = () => act(action);
byId("save").onclick = () => act("save", {}, "Saving …");

const mayDiscard = () => !session.state?.unsaved || confirm("Lose the changes that are not saved?");
byId("reload").onclick = () => mayDiscard() && act("reload");
byId("close").onclick = async () => {
  if (!mayDiscard()) return;
  closed = true;
  await ask("close", {}).catch(() => {});
  document.body.replaceChildren(element("h1", "The editor has stopped. You can close this tab."));
};
addEventListener("beforeunload", (event) => {
  if (session.state?.unsaved && !closed) event.preventDefault();
});

byId("buffer").oninput = ({ target }) => target.dataset.typed = "yes";
byId("buffer").onchange = ({ target }) => {
  delete target.dataset.typed;
  act("buffer", { along: Number(buffer.along.value), across: Number(buffer.across.value) });
};

byId("varieties").onchange = ({ target: { files: [file] } }) => {
  if (file) act("varieties", upload(file).then((table) => ({ table })));
};

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("select, input:not([type=radio], [type=checkbox])");
  const command = event.ctrlKey || event.metaKey, key = event.key.toLowerCase();
  if (closed || !session.state || (typing && !(command && key === "s"))) return;
  if (event.key in ARROWS) step(...ARROWS[event.key], event.shiftKey);
  else if (key === "escape") cancel();
  else if (command && ["s", "y", "z"].includes(key)) {
    event.target.blur();
    finishSteps();
    act({ s: "save", y: "redo", z: event.shiftKey ? "redo" : "undo" }[key]);
  } else if (!command && [",", "."].includes(key)) {
    finishSteps();
    flip(key === "," ? -1 : 1);
  } else return;
  event.preventDefault();
});

start();
