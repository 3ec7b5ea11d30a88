// The slider: for all classes, for one, or for the baseline.

import { data } from "./data.js";
import { announce, byId, isolated, rate, upon } from "./dom.js";
import { baseline, candidate, runs } from "./run.js";
import { ratesOf, tally } from "./tally.js";

const [scopeMenu, slider, scoreField] = ["scope", "slider", "score"].map(byId);
let levelsToRestore;

/** The `run` that the slider moves, and the `label` of the one class, if it is for one. */
export function scope() {
  if (scopeMenu.value === "baseline") return { run: baseline };
  return { run: candidate, label: scopeMenu.value === "" ? undefined : Number(scopeMenu.value) };
}

function moveTo(level) {
  const { run, label } = scope();
  const { common, own } = run.levels;
  levelsToRestore = undefined;
  run.setLevels(
    label === undefined ? { common: level, own } : { common, own: new Map(own).set(label, level) },
  );
  announce("thresholds");
}

/** Keeps every detection, until the reader goes on to something else or moves the slider. */
export function keepAnyScore(isKept) {
  const levels = isKept ? { common: 0, own: new Map() } : levelsToRestore;
  levelsToRestore = isKept ? (levelsToRestore ?? candidate.levels) : undefined;
  if (!levels) return;
  candidate.setLevels(levels);
  announce("thresholds");
}

function showThresholds() {
  const { run, label } = scope();
  const level = run.levelOf(label);
  Object.assign(slider, { max: Math.max(run.stops.length - 1, 0), value: level });
  slider.disabled = scoreField.disabled = !run.stops.length;
  slider.ariaValueText = scoreField.value = run.stops[level] ?? "";

  const classes = tally(run).classes.filter((_, each) => each === (label ?? each));
  const sum = (key) => classes.reduce((total, each) => total + each[key], 0);
  const rates = ratesOf({ hits: sum("hits"), kept: sum("kept"), objects: sum("objects") });
  const parts = Object.entries(rates).map(([name, value]) => `${name} ${rate(value)}`);
  for (const [each, own] of run.levels.own) {
    if (each !== label) parts.push(`${isolated(data.classes[each])} ≥ ${run.stops[own]}`);
  }
  if (run === candidate && baseline?.stops.length) {
    parts.push(`baseline ≥ ${baseline.stops[baseline.levels.common]}`);
  }
  const whose = label === undefined ? "" : `${isolated(data.classes[label])}: `;
  byId("rates").value = (run === baseline ? "baseline: " : whose) + parts.join(" · ");
}

slider.addEventListener("input", () => moveTo(Number(slider.value)));
scoreField.addEventListener("change", () => {
  const score = Number.parseFloat(scoreField.value.replace(",", "."));
  const { stops } = scope().run;
  if (Number.isNaN(score)) showThresholds();
  else moveTo(Math.min(stops.findLastIndex((stop) => stop < score) + 1, stops.length - 1));
});
scopeMenu.addEventListener("change", () => announce("thresholds"));
byId("reset").addEventListener("click", () => {
  levelsToRestore = undefined;
  for (const run of runs) run.reset();
  announce("thresholds");
});
upon("thresholds", showThresholds);
