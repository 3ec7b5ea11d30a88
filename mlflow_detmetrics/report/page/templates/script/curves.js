// The charts that move: the rates by threshold, and one class's P-R curve.

import { data } from "./data.js";
import { all, byId, followThresholds } from "./dom.js";
import { FALSE_ALARM, HIT, MISSED, roleOf } from "./run.js";
import { ratesOf } from "./tally.js";
import { scope } from "./thresholds.js";

const chartSize = byId("threshold").querySelector(".chart").dataset;

/** From pairs of numbers between 0 and 1. Undefined ones are left out. */
const polyline = (points) =>
  points
    .filter(([, y]) => Number.isFinite(y))
    .map(
      ([x, y]) => `${(chartSize.width * x).toFixed(1)},${(chartSize.height * (1 - y)).toFixed(1)}`,
    )
    .join(" ");

/** The rates at each stop. */
function sweep(run, label) {
  const counts = run.stops.map(() => ({ hits: 0, kept: 0 }));
  let objects = 0;
  run.fate.forEach((fate, row) => {
    if (label !== undefined && run.label[row] !== label) return;
    if (fate === MISSED) objects++;
    if (fate === HIT) counts[run.level[row]].hits++;
    if (fate === HIT || fate === FALSE_ALARM) counts[run.level[row]].kept++;
  });
  for (let level = counts.length - 2; level >= 0; level--) {
    counts[level].hits += counts[level + 1].hits;
    counts[level].kept += counts[level + 1].kept;
  }
  return counts.map((each) => ratesOf({ ...each, objects }));
}

function showSweep() {
  const { run, label } = scope();
  const [first = 0, last = 1] = [run.stops[0], run.stops.at(-1)];
  const [low, high] = first >= 0 && last <= 1 ? [0, 1] : [first, last];
  const across = (level) => (run.stops[level] - low) / (high - low) || 0;
  const rates = sweep(run, label);
  for (const [at, line] of all("#threshold .line").entries()) {
    const points = rates.map((each, level) => [across(level), Object.values(each)[at]]);
    line.setAttribute("points", polyline(points));
  }
  for (const [at, tick] of all("#threshold .tick").entries()) {
    tick.textContent = Number((low + ((high - low) * at) / 5).toPrecision(3));
  }
  byId("cursor").setAttribute(
    "transform",
    `translate(${chartSize.width * across(run.levelOf(label))})`,
  );
  const everyClass = data.runs.length > 1 ? `the ${roleOf(run).toLowerCase()}` : "all classes";
  byId("swept").textContent = data.classes[label] ?? everyClass;
}

byId("curve-class").addEventListener("change", ({ target }) => {
  const curve = data.classScores[target.value]?.curve ?? [];
  const points = curve.map((thousandths, percent) => [percent / 100, thousandths / 1000]);
  byId("class-curve").setAttribute("points", polyline(points));
});
followThresholds(byId("threshold"), showSweep);
