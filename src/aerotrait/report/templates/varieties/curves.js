// A variety's curves over the season, against the checks and the rest of its trial.
import { quantiles } from "map/fields.js";
import { element, isKnown } from "page/basics.js";
import { mean } from "page/numbers.js";
import { addChart, COLOURS, keyOf } from "season/chart.js";

const BAND = { name: "the middle 80% of varieties", colour: "#e3e7eb", width: 12 };
const MOST_CHECKS = COLOURS.length - 1;

function contentOf({ dates, values }, looks, checks, isRelative) {
  const spread = values.map((own) => quantiles(own, [0.1, 0.5, 0.9]));
  const level = values.map((own, day) =>
    checks.length ? mean(checks.map(({ row }) => own[row]).filter(isKnown)) : spread[day][1]
  );
  const moved = (value, day) => {
    if (!isRelative) return value;
    return isKnown(value) && isKnown(level[day]) ? value - level[day] : null;
  };
  const [low, high] = [0, 2].map((side) => spread.map((own, day) => moved(own[side], day)));
  const lines = looks.map((look) => (
    { ...look, dates, values: values.map((own, day) => moved(own[look.row], day)) }
  ));
  return { lines, band: { dates, low, high, colour: BAND.colour } };
}

/** The variety and each check are {name, row}. Gives the function that removes the charts. */
export function addCurves(parent, curves, variety, checks) {
  const others = checks.filter((own) => own.row !== variety.row).slice(0, MOST_CHECKS);
  const looks = [
    { ...variety, colour: COLOURS[0], width: 3 },
    ...others.map(({ name, row }, at) => (
      { name: `${name} (check)`, row, colour: COLOURS[at + 1], type: "dashed", width: 2 }
    )),
  ];
  const charts = element("div", [], { className: "charts" });
  const relative = element("input", [], { type: "checkbox", onchange: draw });
  const against = checks.length ? "the checks' mean" : "the middle variety";
  let drawn = [];

  function remove() {
    for (const chart of drawn) chart.then((undo) => undo());
  }

  function draw() {
    remove();
    drawn = curves.map((own) => {
      const title = relative.checked ? `${own.name}, less ${against}` : own.name;
      return addChart(charts, title, contentOf(own, looks, checks, relative.checked));
    });
  }

  const label = element("label", [relative, ` As differences from ${against}`], {
    className: "on-screen",
  });
  const heading = element("div", [element("h4", "Over the season"), label], {
    className: "heading",
  });
  parent.append(heading, keyOf([...looks, BAND]), charts);
  draw();
  return remove;
}
