// Heritability by date, for each trial.
import { byId, dataOf } from "page/basics.js";
import { addChart, COLOURS, keyOf } from "season/chart.js";

const TYPES = ["solid", "dashed", "dotted"];
const WAIT_MS = 3000;

function draw({ name, heritability }) {
  const lines = heritability.map((own, at) => ({ ...own, colour: COLOURS[at], type: TYPES[at] }));
  const content = { lines, key: keyOf(lines), limits: { min: 0, max: 1, interval: 0.25 } };
  addChart(byId("heritability").querySelector(".charts"), name, content);
}

// The charts' library takes a moment to start, so it waits until they are near or all else is done.
if (byId("heritability")) {
  const wanted = new Promise((done) => {
    const near = (entries) => entries.some((own) => own.isIntersecting) && done();
    new IntersectionObserver(near, { rootMargin: "100%" }).observe(byId("heritability"));
    setTimeout(done, WAIT_MS);
  });
  wanted.then(() => dataOf("trials").filter((own) => own.heritability.length).forEach(draw));
}
