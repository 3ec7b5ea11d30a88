// The confusion matrix. Only its filled cells are elements, so it keeps up with the slider.

import { data } from "./data.js";
import { all, byId, element, followThresholds, isolated, showItems, whole } from "./dom.js";
import { keepOneStop } from "./keyboard.js";
import { candidate } from "./run.js";
import { tally } from "./tally.js";
import { linkTo } from "./words.js";

const [MOST_WHOLE, KEPT_OF_MORE, MOST_PAIRS] = [100, 40, 8];
const BACKGROUND = data.classes.length;
const sideName = (label) => data.classes[label] ?? "(background)";

/** All that have objects or detections or, of very many, those that are swapped most. */
function matrixClasses(classes) {
  const present = [...classes.keys()].filter((at) => classes[at].objects || classes[at].kept);
  const isWhole = present.length <= MOST_WHOLE;
  byId("matrix-note").textContent = isWhole
    ? ""
    : `These are the ${KEPT_OF_MORE} most confused of ${whole(present.length)} classes.`;
  if (isWhole) return present;
  const swaps = (at) => classes[at].mistaken + classes[at].impostors;
  const worst = present.sort(
    (a, b) => swaps(b) - swaps(a) || classes[b].missed - classes[a].missed,
  );
  return worst.slice(0, KEPT_OF_MORE).sort((a, b) => a - b);
}

function choiceOf({ truth, predicted }) {
  if (truth === BACKGROUND) return { outcome: "false alarm", predicted };
  if (predicted === BACKGROUND) return { outcome: "missed", truth };
  return { outcome: truth === predicted ? "hit" : "wrong class", truth, predicted };
}

function matrixCell(cell) {
  const { truth, predicted, count, share, row, column } = cell;
  const [labelled, called] = [truth, predicted].map((label) => isolated(sideName(label)));
  const title = `${whole(count)}: labelled ${labelled}, predicted ${called}`;
  const digits = count < 10_000 ? `${count}` : `${Math.round(count / 1000)}k`;
  return linkTo({ ...choiceOf(cell), view: "crops" }, digits, {
    class: `${truth === predicted ? "right" : "wrong"} ${share > 0.55 ? "dark" : ""}`,
    style: `grid-area: ${row} / ${column}; --share: ${share}`,
    title,
    "aria-label": title,
  });
}

function showMatrix() {
  const { classes, pairs } = tally(candidate);
  const shown = matrixClasses(classes);
  // The background comes first, where it is in view without scrolling.
  const places = new Map([BACKGROUND, ...shown].map((label, at) => [label, at + 1]));
  const cells = shown
    .flatMap((label) => [
      { truth: label, predicted: label, count: classes[label].hits },
      { truth: label, predicted: BACKGROUND, count: classes[label].missed },
      { truth: BACKGROUND, predicted: label, count: classes[label].alarms },
    ])
    .concat(pairs.filter(({ truth, predicted }) => places.has(truth) && places.has(predicted)))
    .filter(({ count }) => count)
    .map((cell) => {
      const { truth, predicted, count } = cell;
      const total = truth === BACKGROUND ? classes[predicted].kept : classes[truth].objects;
      const share = Math.round((20 * count) / total) / 20;
      return { ...cell, share, row: places.get(truth), column: places.get(predicted) };
    })
    .sort((a, b) => a.row - b.row || a.column - b.column);
  byId("matrix").style.setProperty("--classes", places.size);
  for (const side of all("#matrix :is(.columns, .rows)")) {
    showItems(side, [...places.keys()].map(sideName), (name) =>
      element("bdi", { title: name }, name),
    );
  }
  showItems(byId("matrix").querySelector(".cells"), cells, matrixCell);
  keepOneStop(byId("matrix"));
  showPairs(pairs, classes);
}

function showPairs(pairs, classes) {
  const commonest = pairs.sort((a, b) => b.count - a.count).slice(0, MOST_PAIRS);
  const links = commonest.map((pair) => {
    const [truth, predicted] = [pair.truth, pair.predicted].map((label) =>
      isolated(sideName(label)),
    );
    const share = `${whole(pair.count)} of ${whole(classes[pair.truth].objects)}`;
    return linkTo({ ...choiceOf(pair), view: "crops" }, `${truth} as ${predicted}: ${share}`);
  });
  byId("pairs").replaceChildren(links.length ? "Most often:" : "", ...links);
  keepOneStop(byId("pairs"));
}

followThresholds(byId("confusions"), showMatrix);
