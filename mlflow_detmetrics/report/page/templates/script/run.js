// One result's rows, and what each comes to at the present thresholds. rows.py lays them out.

import { data, imageNames, NONE } from "./data.js";

// An object is PAIRED while a detection's row stands for it. A detection under its threshold is
// DROPPED.
export const [HIT, WRONG_CLASS, FALSE_ALARM, MISSED, IGNORED, PAIRED, DROPPED] = Array(7).keys();
export const OUTCOMES = ["hit", "wrong class", "false alarm", "missed", "ignored", "paired"];

/** Where each group starts, from how many it holds. */
function startsOf(counts) {
  const starts = new Int32Array(counts.length + 1);
  for (let at = 0; at < counts.length; at++) starts[at + 1] = starts[at] + counts[at];
  return starts;
}

class Run {
  constructor({ rows, ...rest }) {
    Object.assign(this, rows, rest);
    this.length = this.fate.length;
    this.outcome = new Uint8Array(this.length);
    this.partner = new Int32Array(this.length);
    this.partnerOverlap = new Int8Array(this.length);
    this.#findNearest();
    this.#groupByImage();
    this.#addUpOutlines();
    this.reset();
  }

  reset() {
    this.setLevels({ common: this.start, own: new Map(this.classStarts) });
  }

  /** A level is a position in `stops`. There is a `common` one, and some classes' `own`. */
  setLevels(levels) {
    this.levels = levels;
    const lowest = Int32Array.from(data.classes, (_, label) => this.levelOf(label));
    const { outcome, partner, fate, level, label, target, claims } = this;
    outcome.set(fate);
    partner.fill(NONE);
    for (let row = this.objects; row < this.length; row++) {
      if (level[row] < lowest[label[row]]) outcome[row] = DROPPED;
      else if (fate[row] === HIT) this.#pair(row, target[row], HIT, this.overlap[row]);
    }
    claims.detection.forEach((row, at) => {
      if (outcome[row] === FALSE_ALARM && outcome[claims.object[at]] === MISSED) {
        this.#pair(row, claims.object[at], WRONG_CLASS, claims.overlap[at]);
      }
    });
  }

  levelOf(label) {
    return this.levels.own.get(label) ?? this.levels.common;
  }

  isObject(row) {
    return row < this.objects;
  }

  /** The object that a row is about, if any. */
  objectOf(row) {
    return row < this.objects ? row : this.partner[row];
  }

  /** The row that stands for an object or a detection in the confusion matrix. */
  caseOf(row) {
    return this.outcome[row] === PAIRED ? this.partner[row] : row;
  }

  hits(object) {
    return this.outcome[this.caseOf(object)] === HIT;
  }

  /** Its partner, or else what it came nearest to at any score. */
  companionOf(row) {
    if (this.partner[row] !== NONE) return this.partner[row];
    return row < this.objects ? this.nearest[row] : this.target[row];
  }

  rowsOn(image) {
    const rows = this.byImage.subarray(this.imageStarts[image], this.imageStarts[image + 1]);
    return [...rows].filter((row) => this.outcome[row] !== DROPPED);
  }

  boxOf(row) {
    return [this.x[row], this.y[row], this.width[row], this.height[row]];
  }

  #pair(row, object, outcome, overlap) {
    this.outcome[row] = outcome;
    this.outcome[object] = PAIRED;
    this.partner[row] = object;
    this.partner[object] = row;
    this.partnerOverlap[row] = overlap;
  }

  /** For each object, its hit at any score, or else its surest near miss. */
  #findNearest() {
    this.nearest = new Int32Array(this.objects).fill(NONE);
    for (let row = this.objects; row < this.length; row++) {
      const object = this.target[row];
      if (object === NONE) continue;
      if (this.fate[row] === HIT || this.nearest[object] === NONE) this.nearest[object] = row;
    }
  }

  #groupByImage() {
    const counts = new Int32Array(imageNames.length);
    for (const image of this.image) if (image !== NONE) counts[image]++;
    this.imageStarts = startsOf(counts);
    this.byImage = new Int32Array(this.length);
    const next = this.imageStarts.slice();
    this.image.forEach((image, row) => {
      if (image !== NONE) this.byImage[next[image]++] = row;
    });
  }

  #addUpOutlines() {
    const { counts = [], x = [], y = [] } = this.outlines;
    this.outlines.starts = startsOf(counts);
    for (let at = 1; at < x.length; at++) {
      x[at] += x[at - 1];
      y[at] += y[at - 1];
    }
  }
}

export const [candidate, baseline] = data.runs.map((run) => new Run(run));
export const runs = baseline ? [baseline, candidate] : [candidate];
export const roleOf = (run) => (run === baseline ? "Baseline" : "Candidate");
