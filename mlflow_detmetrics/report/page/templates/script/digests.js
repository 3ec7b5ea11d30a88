// Two short sections that lead into the explorer: what has changed, and the labels to check.

import { byId, counted, followThresholds, upon } from "./dom.js";
import { NO_FILTERS, select } from "./selection.js";
import { itemsOf, showTiles } from "./tiles.js";
import { linkTo, signed } from "./words.js";

const SUSPECTS_SHOWN = 12;

function showChangeCounts() {
  const { images, changes } = select({ ...NO_FILTERS, outcome: "changed" });
  const total = (key) => changes[key].reduce((sum, count) => sum + count, 0);
  const link = (outcome, words) => linkTo({ outcome }, words, { tabindex: 0 });
  byId("change-counts").replaceChildren(
    "At the present thresholds, the candidate breaks ",
    link("broken", counted(total("broken"), "object")),
    " and fixes ",
    link("fixed", counted(total("fixed"), "object")),
    `. False alarms change by ${signed(total("alarms"))}. That affects `,
    link("changed", counted(images.length, "image")),
    ".",
  );
}

function showSuspects() {
  const suspects = byId("suspects");
  const selection = select({ ...NO_FILTERS, outcome: "suspect", view: "crops" });
  showTiles(suspects, selection, itemsOf(selection), [0, SUSPECTS_SHOWN], (at) =>
    suspects.children[Math.min(at, SUSPECTS_SHOWN - 1)].focus(),
  );
}

if (byId("changes")) followThresholds(byId("changes"), showChangeCounts);
if (byId("labels")) {
  followThresholds(byId("labels"), showSuspects);
  upon("photos", showSuspects);
}
