// The lists of plots to look at: each can be downloaded, and is linked with the map.
import { announce, byId, onSelect } from "page/basics.js";
import { download } from "page/download.js";

const itemsOf = (part) => [...part.querySelectorAll("li[data-plot]")];

function save(chore) {
  const label = "simulated" in chore.dataset ? ["simulated"] : [];
  const rows = itemsOf(chore).map((item) => [
    item.dataset.trial,
    item.dataset.plot,
    ...[".variety", ".why"].map((part) => item.querySelector(part).textContent),
    ...label.map(() => true),
  ]);
  download(chore.id, [["trial", "plot_id", "variety", "why", ...label], ...rows]);
}

for (const chore of document.querySelectorAll(".chore")) {
  chore.addEventListener("click", ({ target }) => {
    if (target.matches(".download")) return save(chore);
    if (!target.matches("li button")) return;
    const { trial, plot } = target.parentElement.dataset;
    announce({ trial, plots: [plot], variety: null, from: "chores" });
    byId("viewer").scrollIntoView();
  });
}

onSelect(({ trial, plots }) => {
  const chosen = new Set(plots);
  for (const item of itemsOf(document)) {
    item.classList.toggle("chosen", item.dataset.trial === trial && chosen.has(item.dataset.plot));
  }
});
