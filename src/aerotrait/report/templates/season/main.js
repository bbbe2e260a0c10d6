// Heritability by date, for each trial.
import { byId, dataOf } from "page/basics.js";
import { addChart, COLOURS, keyOf } from "season/chart.js";

const TYPES = ["solid", "dashed", "dotted"];

function draw({ name, heritability }) {
  const lines = heritability.map((own, at) => ({ ...own, colour: COLOURS[at], type: TYPES[at] }));
  const content = { lines, key: keyOf(lines), limits: { min: 0, max: 1, interval: 0.25 } };
  addChart(byId("heritability").querySelector(".charts"), name, content);
}

// The varieties come first: the charts' library takes a moment to start.
setTimeout(() => dataOf("trials")?.filter((own) => own.heritability.length).forEach(draw), 300);
