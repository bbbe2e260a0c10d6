// Paper has no folds.
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  const unfold = (open) => folded.forEach((part) => (part.open = open));
  unfold(true);
  addEventListener("afterprint", () => unfold(false), { once: true });
});
