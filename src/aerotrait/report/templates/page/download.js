// Tables as CSV files, by the rules of core/tables.py.
import { element, isKnown } from "page/basics.js";

const FORMULA = /^(?![+-]?\d+(?:[.,]\d+)?$)(?=[=+\-@\t\r])/;

/** Text is always quoted, so that a spreadsheet that splits at semicolons finds no formula. */
function cell(value) {
  if (typeof value !== "string") return isKnown(value) ? String(value) : "";
  return `"${value.replace(FORMULA, "'").replaceAll('"', '""')}"`;
}

/** Saves `rows`, of which the first has the headings. */
export function download(name, rows) {
  const text = rows.map((row) => row.map(cell).join(",") + "\r\n").join("");
  // Excel reads UTF-8 as such only after a byte order mark.
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  element("a", [], { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
