// Numbers as people read them.
import { isKnown } from "page/basics.js";

const formats = new Map();

export function fixed(value, decimals = 0) {
  if (!isKnown(value)) return "–";
  if (!formats.has(decimals)) {
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
    formats.set(decimals, new Intl.NumberFormat("en", { ...digits, signDisplay: "negative" }));
  }
  return formats.get(decimals).format(value).replace("-", "−");
}

/** A chance. None is shown as certain. */
export function percent(share) {
  if (!isKnown(share)) return "–";
  return share > 0.99 ? "over 99%" : share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`;
}

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const mean = (values) => values.length ? sum(values) / values.length : null;

/** The standard normal distribution, to 1e-7: Abramowitz and Stegun, 26.2.17. */
export function normal(z) {
  const t = 1 / (1 + 0.2316419 * Math.abs(z));
  const terms = [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153];
  const series = terms.reduce((total, term) => (total + term) * t, 0);
  const tail = series * Math.exp(-z * z / 2) / Math.sqrt(2 * Math.PI);
  return z > 0 ? 1 - tail : tail;
}
