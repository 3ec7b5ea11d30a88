// Which rows and images a choice of filters stands for, and in which order.

import { data, imageNames, NONE } from "./data.js";
import { baseline, candidate, FALSE_ALARM, HIT, MISSED, OUTCOMES, WRONG_CLASS } from "./run.js";
import { describeCase, describeIssue } from "./words.js";

const issues = new Map(data.issues.map((issue) => [issue.row, issue]));

const GROUPS = {
  "": [HIT, WRONG_CLASS, FALSE_ALARM, MISSED],
  mistake: [WRONG_CLASS, FALSE_ALARM, MISSED],
  object: [HIT, WRONG_CLASS, MISSED],
  changed: [HIT, WRONG_CLASS, FALSE_ALARM, MISSED],
  broken: [HIT, WRONG_CLASS, MISSED],
  fixed: [HIT, WRONG_CLASS, MISSED],
};
const ROW_FILTERS = ["outcome", "label", "truth", "predicted", "error", "size"];
const CHANGES = ["changed", "broken", "fixed"];

/** 1 if only the candidate hits the object, -1 if only the baseline does. */
const changeOf = (object) => candidate.hits(object) - baseline.hits(object);

/** Flags for the images that pass the filters on names and fields. */
function allowedImages({ file, field }) {
  const wanted = file.trim().toLowerCase().normalize();
  const [column, value] = field.split(":").map(Number);
  return imageNames.map(
    (name, image) =>
      (!wanted || name.toLowerCase().normalize().includes(wanted)) &&
      (!field || data.fields[column][image] === value),
  );
}

/** Makes the test of whether a run's row is among those chosen. */
function rowTest(choice) {
  const [label, truth, predicted, error, size] = ROW_FILTERS.slice(1).map((name) =>
    choice[name] === "" ? undefined : Number(choice[name]),
  );
  const outcomes = GROUPS[choice.outcome] ?? [OUTCOMES.indexOf(choice.outcome)];
  const changes = { changed: [-1, 1], broken: [-1], fixed: [1] }[choice.outcome];
  const isSuspect = choice.outcome === "suspect";
  return (run, row) => {
    if (isSuspect ? run !== candidate || !issues.has(row) : !outcomes.includes(run.outcome[row])) {
      return false;
    }
    const object = isSuspect ? issues.get(row).object : run.objectOf(row);
    const labelled = object === NONE ? NONE : run.label[object];
    const called = run.isObject(row) ? NONE : run.label[row];
    return (
      (label === undefined || label === labelled || label === called) &&
      (truth === undefined || truth === labelled) &&
      (predicted === undefined || predicted === called) &&
      (error === undefined || error === run.error[row]) &&
      (size === undefined || (run.bands[object === NONE ? row : object] >> size) % 2 === 1) &&
      (!changes || object === NONE || changes.includes(changeOf(object)))
    );
  };
}

let nameRanks;
function nameRank(image) {
  if (!nameRanks) {
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    const order = [...imageNames.keys()].sort((a, b) => compare(imageNames[a], imageNames[b]));
    nameRanks = new Int32Array(order.length);
    for (const [rank, each] of order.entries()) nameRanks[each] = rank;
  }
  return nameRanks[image];
}

/** Each key carries its row along, because plain numbers sort far faster than by a function. */
function sortedBy(rows, keyOf) {
  const span = 2 ** 24;
  const keys = Float64Array.from(rows, (row) => Math.round(keyOf(row)) * span + row);
  return Array.from(keys.sort(), (key) => key - Math.floor(key / span) * span);
}

const sideOf = (row) => 10 * Math.sqrt(candidate.width[row] * candidate.height[row]);
const SORT_KEYS = {
  faintest: (row) => (candidate.isObject(row) ? candidate.length : -row),
  largest: (row) => -sideOf(row),
  smallest: sideOf,
  name: (row) => nameRank(candidate.image[row]),
};

/** The surest detections first, then the missed objects. */
function chosenRows(choice, isChosen, allowed) {
  const passes = (row) => allowed[candidate.image[row]] && isChosen(candidate, row);
  if (choice.outcome === "suspect") return [...issues.keys()].filter(passes);
  const rows = [];
  for (let at = 0; at < candidate.length; at++) {
    const row = (at + candidate.objects) % candidate.length;
    if (passes(row)) rows.push(row);
  }
  return rows;
}

/** By image: objects `fixed` and `broken`, and false `alarms` gained. */
function changesIn(rows, isChosen, allowed) {
  const [fixed, broken, alarms] = [0, 1, 2].map(() => new Int32Array(imageNames.length));
  for (const row of rows) {
    const counts = { [HIT]: fixed, [FALSE_ALARM]: alarms }[candidate.outcome[row]] ?? broken;
    counts[candidate.image[row]]++;
  }
  baseline.image.forEach((image, row) => {
    if (baseline.outcome[row] === FALSE_ALARM && allowed[image] && isChosen(baseline, row)) {
      alarms[image]--;
    }
  });
  return { fixed, broken, alarms };
}

/** The chosen `rows` of the candidate, the `images` that have them, and any `changes`. */
export function select(choice) {
  const [isChosen, allowed] = [rowTest(choice), allowedImages(choice)];
  let rows = chosenRows(choice, isChosen, allowed);
  if (choice.sort === "surest" && choice.outcome === "suspect") rows.sort((a, b) => a - b);
  if (SORT_KEYS[choice.sort]) rows = sortedBy(rows, SORT_KEYS[choice.sort]);

  const present = new Set();
  const weights = new Float64Array(imageNames.length);
  for (const row of rows) {
    present.add(candidate.image[row]);
    weights[candidate.image[row]] += candidate.outcome[row] === HIT ? 1e-6 : 1;
  }
  const changes = CHANGES.includes(choice.outcome) && changesIn(rows, isChosen, allowed);
  if (changes || ROW_FILTERS.every((name) => choice[name] === "")) {
    for (const [image, isAllowed] of allowed.entries()) if (isAllowed) present.add(image);
  }
  let images = [...present];
  if (changes) {
    const { fixed, broken, alarms } = changes;
    const sign = choice.outcome === "fixed" ? -1 : 1;
    images = images.filter((at) => fixed[at] || broken[at] || alarms[at]);
    for (const at of images)
      weights[at] = sign * (broken[at] - fixed[at] + alarms[at]) + 1e-6 * broken[at];
    rows = rows.filter((row) => candidate.outcome[row] !== FALSE_ALARM);
  }
  if (choice.sort === "name") images.sort((a, b) => nameRank(a) - nameRank(b));
  if (!choice.sort && choice.outcome !== "suspect")
    images.sort((a, b) => weights[b] - weights[a] || a - b);
  return { choice, isChosen, rows, images, changes };
}

export const NO_FILTERS = Object.fromEntries(
  [...ROW_FILTERS, "field", "file", "sort"].map((name) => [name, ""]),
);

const issueIn = ({ choice }, run, row) =>
  choice.outcome === "suspect" && run === candidate ? issues.get(row) : undefined;

/** Among suspect labels, a detection goes with the label that it disputes. */
export const companionFor = (selection, run, row) =>
  issueIn(selection, run, row)?.object ?? run.companionOf(row);

export function describeChosen(selection, run, row) {
  const issue = issueIn(selection, run, row);
  if (issue) return describeIssue(run, issue);
  const [heading, details] = describeCase(run, row);
  const isChange = baseline && run === candidate && run.objectOf(row) !== NONE;
  const change = isChange && { 1: "fixed", [-1]: "broken" }[changeOf(run.objectOf(row))];
  return [change ? `${change}, ${heading}` : heading, details];
}
