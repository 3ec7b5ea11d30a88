// Rows and counts in words, and the buttons that lead to their images.

import { data, imageNames, NONE } from "./data.js";
import { counted, element, isolated, whole } from "./dom.js";
import { FALSE_ALARM, HIT, MISSED, OUTCOMES, WRONG_CLASS } from "./run.js";

export const classOf = (run, row) => isolated(data.classes[run.label[row]]);

/** Three decimals, or as many as it takes to tell a score from 0 and from 1. */
function scoreOf(run, row) {
  const score = run.stops[run.level[row]];
  const isUsual = score >= 0.001 && score < 0.999;
  return isUsual ? (Math.floor(score * 1000 + 1e-9) / 1000).toFixed(3) : `${score}`;
}

export const nameOf = (run, row) =>
  run.isObject(row) ? classOf(run, row) : `${classOf(run, row)} ${scoreOf(run, row)}`;

const overlapIn = (percent) => `${data.overlap} ${(percent / 100).toFixed(2)}`;

function whyMissed(run, object) {
  const row = run.nearest[object];
  if (row === NONE)
    return run.error[object] === NONE ? [] : ["no detection of its own at any score"];
  if (run.fate[row] === HIT) return [`found only at a score of ${scoreOf(run, row)}`];
  return [`nearest is ${nameOf(run, row)}`, overlapIn(run.overlap[row])];
}

/** What became of a row: a heading, and the details. */
export function describeCase(run, row) {
  const outcome = run.outcome[row];
  const details = [];
  if (outcome === WRONG_CLASS) details.push(`labelled ${classOf(run, run.partner[row])}`);
  if (outcome === HIT || outcome === WRONG_CLASS) details.push(overlapIn(run.partnerOverlap[row]));
  if (outcome === MISSED) details.push(...whyMissed(run, row));
  if (outcome === FALSE_ALARM && run.error[row] !== NONE) {
    details.push(data.errors[run.error[row]]);
    if (run.target[row] !== NONE) {
      details.push(`${overlapIn(run.overlap[row])} with ${classOf(run, run.target[row])}`);
    }
  }
  return [`${OUTCOMES[outcome] ?? "under the threshold"}: ${nameOf(run, row)}`, details.join(", ")];
}

export function describeIssue(run, { row, object, kind, suspicion }) {
  const heading = object === NONE ? "missing label?" : `labelled ${classOf(run, object)}: ${kind}?`;
  return [heading, `the model says ${nameOf(run, row)}, suspicion ${suspicion.toFixed(2)}`];
}

export function describeImage(run, image) {
  const counts = [0, 0, 0, 0];
  for (const row of run.rowsOn(image)) if (run.outcome[row] <= MISSED) counts[run.outcome[row]]++;
  const parts = [
    counted(counts[HIT], "hit"),
    `${whole(counts[WRONG_CLASS])} wrong class`,
    counted(counts[FALSE_ALARM], "false alarm"),
    `${whole(counts[MISSED])} missed`,
  ];
  return parts.filter((_, outcome) => outcome === HIT || counts[outcome]).join(", ");
}

export const signed = (count) => `${count < 0 ? "−" : "+"}${whole(Math.abs(count))}`;

/** A button that shows the images of a `choice` of filters, if the page has any images. */
export function linkTo(choice, words, attributes = {}) {
  if (!imageNames.length) return element("span", attributes, words);
  const button = { class: "link", tabindex: -1, "data-choose": JSON.stringify(choice) };
  return element("button", { ...button, ...attributes }, words);
}
