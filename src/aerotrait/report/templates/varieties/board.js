// A table of varieties as boards.py wrote it, and its ranking at any weights.
import { isKnown, unpack } from "page/basics.js";
import { mean, normal, sum } from "page/numbers.js";

const sharesOf = (weights) => weights.map((weight) => weight / (sum(weights) || 1));

export class Board {
  static async load(about) {
    return new Board(about, await unpack(about.rows));
  }

  constructor(about, rows) {
    Object.assign(this, about);
    this.traits = about.traits.map((trait, at) => ({ ...trait, ...rows.traits[at] }));
    this.varieties = rows.names.map((name, at) => ({
      at,
      name,
      isCheck: rows.check[at],
      isTested: rows.tested[at],
      fails: rows.fails[at],
      saved: Object.fromEntries(Object.entries(rows.saved).map(([key, own]) => [key, own[at]])),
    }));
    this.checks = this.varieties.filter((own) => own.isCheck);
    this.owners = new Map(this.trials.map((trial, at) => [trial, rows.owners[at]]));
    this.savedWeights = this.traits.map((own, at) => this.decides ? own.weight : Number(!at));
    this.rank(this.savedWeights);
  }

  /** Whether the weights are those that the chances and decisions were worked out for. */
  get isAsSaved() {
    const saved = sharesOf(this.savedWeights);
    const isSame = (share, at) =>
      Math.abs(share - saved[at]) < 1e-9 && !(share && this.traits[at].isTurned);
    return this.decides && this.shares.every(isSame);
  }

  /** Lower becomes better in place of higher, or the reverse. It counts from the next `rank`. */
  turn(trait) {
    trait.better = trait.better === "higher" ? "lower" : "higher";
    trait.merit = trait.merit.map((own) => -own);
    trait.isTurned = !trait.isTurned;
  }

  /** As `Decision.standing` in varieties/selection.py, which a test holds this against. */
  rank(weights) {
    [this.weights, this.shares] = [[...weights], sharesOf(weights)];
    const total = (term) => sum(this.traits.map((trait, at) => term(trait, this.shares[at])));
    const merits = this.varieties.map(({ at }) => total((own, share) => share * own.merit[at]));
    const entries = this.varieties.filter((own) => !own.isCheck);
    const centre = mean(entries.map(({ at }) => merits[at])) ?? mean(merits);
    // Without a selection one trait ranks, and a variety that lacks it has no place.
    const isRanked = ({ at, isTested }) =>
      this.decides ? isTested : total((own, share) => share * isKnown(own.estimate[at])) > 0;
    for (const own of this.varieties) {
      own.index = sum(weights) > 0 && isRanked(own) ? merits[own.at] - centre : null;
      own.variance = total((trait, share) => share ** 2 * trait.variance[own.at]);
      Object.assign(own, { rank: null, isSelected: false });
    }
    this.ranked = this.varieties.filter((own) => isKnown(own.index))
      .sort((a, b) => Boolean(a.fails) - Boolean(b.fails) || b.index - a.index);
    this.ranked.forEach((own, at) => {
      const before = this.ranked[at - 1];
      const isTied = before?.index === own.index && !before.fails === !own.fails;
      own.rank = isTied ? before.rank : at + 1;
    });
    this.selected = this.select();
    for (const own of this.selected) own.isSelected = true;
  }

  select() {
    if (this.isAsSaved) return this.ranked.filter((own) => own.saved.selected);
    const passed = this.ranked.filter((own) => !own.isCheck && !own.fails);
    return this.decides ? passed.slice(0, this.places) : [];
  }

  /** The chance that one's true index is above the other's. */
  chanceOfBetter(one, other) {
    return normal((one.index - other.index) / Math.sqrt(one.variance + other.variance || 1e-30));
  }

  /** What a variety is called in the table, and the class that colours it. */
  standingOf(own) {
    if (own.isCheck) return { text: "check", kind: "check" };
    if (!own.isTested) return { text: "no data", kind: "drop" };
    if (this.isAsSaved) {
      const { decision } = own.saved;
      return { text: decision, kind: decision };
    }
    if (!isKnown(own.rank)) return { text: "", kind: "drop" };
    return own.isSelected
      ? { text: "above the cut", kind: "above" }
      : { text: this.decides ? "below the cut" : "", kind: "drop" };
  }
}
