// The confusion matrix. Only its filled cells are elements, so it keeps up with the slider.

import { data } from "./data.js";
import { byId, element, isolated, upon, whole } from "./dom.js";
import { keepOneStop } from "./keyboard.js";
import { candidate } from "./run.js";
import { tally } from "./tally.js";
import { linkTo } from "./words.js";

const [MOST_WHOLE, KEPT_OF_MORE, MOST_PAIRS] = [100, 40, 8];
const BACKGROUND = data.classes.length;
const sideName = (label) => data.classes[label] ?? "background";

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

function matrixCell(cell, classes, places) {
  const { truth, predicted, count } = cell;
  const share = count / (truth === BACKGROUND ? classes[predicted].kept : classes[truth].objects);
  const [labelled, called] = [truth, predicted].map((label) => isolated(sideName(label)));
  const title = `${whole(count)}: labelled ${labelled}, predicted ${called}`;
  const digits = count < 10_000 ? `${count}` : `${Math.round(count / 1000)}k`;
  return linkTo({ ...choiceOf(cell), view: "crops" }, digits, {
    class: `${truth === predicted ? "right" : "wrong"} ${share > 0.55 ? "dark" : ""}`,
    style: `grid-area: ${places.get(truth)} / ${places.get(predicted)}; --share: ${share}`,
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
    .sort(
      (a, b) =>
        places.get(a.truth) - places.get(b.truth) ||
        places.get(a.predicted) - places.get(b.predicted),
    );
  const names = () =>
    [...places.keys()].map((label) => element("bdi", { title: sideName(label) }, sideName(label)));
  byId("matrix").style.setProperty("--classes", places.size);
  byId("matrix").replaceChildren(
    element("div", { class: "corner quiet" }, "predicted →", element("br"), "labelled ↓"),
    element("div", { class: "columns" }, ...names()),
    element("div", { class: "rows" }, ...names()),
    element("div", { class: "cells" }, ...cells.map((cell) => matrixCell(cell, classes, places))),
  );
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

upon("thresholds", showMatrix);
