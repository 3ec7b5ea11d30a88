// The confusion matrix at the present thresholds, without its empty cells.

import { data } from "./data.js";
import { FALSE_ALARM, HIT, MISSED, WRONG_CLASS } from "./run.js";

const tallies = new WeakMap();

/**
 * For each class: its `hits`, its objects that are `missed` or `mistaken` for another class, and
 * its detections that are false `alarms` or `impostors` on another class's object.
 */
export function tally(run) {
  if (!tallies.has(run.levels)) tallies.set(run.levels, countRows(run));
  return tallies.get(run.levels);
}

function countRows(run) {
  const size = data.classes.length;
  const classes = data.classes.map(() => ({
    hits: 0,
    missed: 0,
    mistaken: 0,
    alarms: 0,
    impostors: 0,
  }));
  const swaps = new Map();
  const { outcome, label, partner } = run;
  for (let row = 0; row < run.length; row++) {
    if (outcome[row] === HIT) classes[label[row]].hits++;
    else if (outcome[row] === MISSED) classes[label[row]].missed++;
    else if (outcome[row] === FALSE_ALARM) classes[label[row]].alarms++;
    else if (outcome[row] === WRONG_CLASS) {
      const truth = label[partner[row]];
      classes[truth].mistaken++;
      classes[label[row]].impostors++;
      const key = truth * size + label[row];
      swaps.set(key, (swaps.get(key) ?? 0) + 1);
    }
  }
  for (const each of classes) {
    each.objects = each.hits + each.missed + each.mistaken;
    each.kept = each.hits + each.alarms + each.impostors;
  }
  const pairs = [...swaps].map(([key, count]) => ({
    truth: Math.floor(key / size),
    predicted: key % size,
    count,
  }));
  return { classes, pairs };
}

export const ratesOf = ({ hits, kept, objects }) => ({
  precision: hits / kept,
  recall: hits / objects,
  F1: (2 * hits) / (kept + objects),
});
