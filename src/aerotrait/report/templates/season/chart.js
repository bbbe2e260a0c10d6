// Lines over the dates of a season, drawn by ECharts at the size that the screen has for them.
import { element, isKnown } from "page/basics.js";

// Okabe and Ito's, as in style.py.
export const COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"];
const SOFT = "#56606a";
const PAPER_PX = 760;

/** The legend of `lines`: {name, colour, type, width}. It is HTML, so that it wraps on a phone. */
export function keyOf(lines) {
  const entries = lines.map(({ name, colour, type = "solid", width = 3 }) => {
    const style = `border-top: ${width}px ${type} ${colour}`;
    return element("span", [element("i", [], { style }), name]);
  });
  return element("p", entries, { className: "key" });
}

const rounded = (value) => isKnown(value) ? String(Number(value.toPrecision(4))) : "–";
const paired = (dates, values) => dates.map((date, at) => [`${date}T00:00:00Z`, values[at]]);

function seriesOf({ name, dates, values, colour, type = "solid", width = 2 }) {
  const look = {
    color: colour,
    lineStyle: { type, width },
    symbol: "circle",
    symbolSize: 2 + width,
  };
  return { type: "line", name, data: paired(dates, values), connectNulls: true, ...look };
}

/** A shaded band is an unseen line with its height stacked on it. */
function bandOf({ dates, low, high, colour }) {
  const heights = high.map((value, at) => isKnown(value) ? value - low[at] : null);
  const shared = { type: "line", stack: "band", stackStrategy: "all", symbol: "none", z: 1 };
  const quiet = { lineStyle: { opacity: 0 }, tooltip: { show: false }, connectNulls: true };
  return [
    { ...shared, ...quiet, data: paired(dates, low) },
    { ...shared, ...quiet, data: paired(dates, heights), areaStyle: { color: colour, opacity: 1 } },
  ];
}

function optionsOf({ lines, band, limits = {} }) {
  const axisLabel = { color: SOFT, fontSize: 13, hideOverlap: true };
  return {
    animation: false,
    useUTC: true,
    textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
    grid: { left: 44, right: 14, top: 10, bottom: 26 },
    // Not as HTML, since it holds the names of varieties.
    tooltip: { trigger: "axis", renderMode: "richText", confine: true, valueFormatter: rounded },
    xAxis: {
      type: "time",
      splitNumber: 4,
      minInterval: 86_400_000,
      axisLabel: { ...axisLabel, formatter: "{d} {MMM}" },
    },
    yAxis: { type: "value", scale: true, splitNumber: 4, axisLabel, ...limits },
    series: [...band ? bandOf(band) : [], ...lines.map(seriesOf)],
  };
}

/** Adds a figure to `parent`, and gives the function that removes it. */
export async function addChart(parent, title, content) {
  const box = element("div", [], { className: "chart", role: "img", ariaLabel: title });
  const figure = element("figure", [element("figcaption", title), content.key, box]);
  parent.append(figure);
  const { echarts } = await import("echarts/index.js");
  const chart = echarts.init(box, null, {
    renderer: "svg",
    width: box.clientWidth || 300,
    height: 200,
  });
  chart.setOption(optionsOf(content));
  const fit = (width) => {
    if (width) chart.resize({ width });
    chart.getZr().flush();
    box.querySelector("svg").setAttribute("viewBox", `0 0 ${chart.getWidth()} 200`);
  };
  const toScreen = () => fit(box.clientWidth);
  const toPaper = () => fit(box.clientWidth * Math.min(PAPER_PX / document.body.clientWidth, 1));
  const [sizes, listening] = [new ResizeObserver(toScreen), new AbortController()];
  sizes.observe(box);
  addEventListener("beforeprint", toPaper, { signal: listening.signal });
  addEventListener("afterprint", toScreen, { signal: listening.signal });
  return () => {
    sizes.disconnect();
    listening.abort();
    chart.dispose();
    figure.remove();
  };
}
