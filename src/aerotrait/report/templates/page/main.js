// The page's folds and figures.
import { byId } from "page/basics.js";

function openAbove(part) {
  for (let fold = part?.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    fold.open = true;
  }
}

// Not every browser opens a fold for a link into it.
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", () => openAbove(byId(link.getAttribute("href").slice(1))));
}

byId("unfold")?.addEventListener("click", ({ target }) => {
  const open = target.textContent === "Open all";
  for (const fold of document.querySelectorAll(open ? "main details" : ".fold")) fold.open = open;
  target.textContent = open ? "Fold all" : "Open all";
});

// Figures wait for their fold, so that the page opens sooner. Then all load, so that they print.
for (const fold of document.querySelectorAll(".fold")) {
  fold.ontoggle = () => fold.querySelectorAll("img").forEach((own) => (own.loading = "eager"));
}

// What is wider than the screen says so, and takes the keyboard's arrows.
const widths = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const isWider = target.scrollWidth > target.clientWidth + 1;
    target.classList.toggle("wider", isWider);
    target.tabIndex = isWider ? 0 : -1;
  }
});
document.querySelectorAll(".scroll").forEach((part) => widths.observe(part));
