// One run's picture in the viewer, and what is pointed at in it.

import { NONE } from "./data.js";
import { all, element, shape } from "./dom.js";
import { drawBackdrop, drawImage, drawShapes, penOf } from "./drawing.js";
import { baseline, roleOf } from "./run.js";
import { nameOf } from "./words.js";

const MOST_LABELS = 200;
const REACH = 6; // Screen pixels around a shape that still point at it.

export class Stage {
  constructor(run, image, onFrame) {
    Object.assign(this, { run, image, shapes: shape("g"), pointed: shape("g") });
    this.picture = shape("svg", {}, drawBackdrop(image, onFrame), this.shapes, this.pointed);
    const caption = baseline ? [element("figcaption", {}, roleOf(run))] : [];
    this.figure = element("figure", {}, ...caption, this.picture);
  }

  draw(isChosen) {
    this.shapes.replaceChildren(...drawImage(this.run, this.image, isChosen));
  }

  /** The rows of the layers that are switched on. */
  visibleRows() {
    const pens = all("#viewer [data-layer]:checked").map((box) => box.dataset.layer);
    return this.run.rowsOn(this.image).filter((row) => pens.includes(penOf(this.run, row)));
  }

  /** The smallest shape there, so that one inside another can be reached. */
  rowAt([x, y], scale) {
    const { run } = this;
    const isNear = (at, start, length) =>
      Math.abs(at - start - length / 2) <= length / 2 + REACH / scale;
    const area = (row) => run.width[row] * run.height[row];
    return this.visibleRows()
      .filter(
        (row) => isNear(x, run.x[row], run.width[row]) && isNear(y, run.y[row], run.height[row]),
      )
      .sort((a, b) => area(a) - area(b))[0];
  }

  /** Brings out some rows, which belong together, and names them or every row. */
  point(rows, scale, namesAll) {
    const { run } = this;
    const pointed = rows.filter((row) => row !== NONE);
    const cases = namesAll ? this.visibleRows().filter((row) => run.caseOf(row) === row) : [];
    const named = new Set([...cases.slice(0, MOST_LABELS), ...pointed]);
    this.shapes.classList.toggle("behind", pointed.length > 0);
    this.pointed.replaceChildren(
      ...drawShapes(run, pointed, "pointed"),
      ...[...named].map((row) => this.#label(row, scale)),
    );
  }

  /** A detection's name stands above it and an object's below, so that neither hides a shape. */
  #label(row, scale) {
    const [x, y, , height] = this.run.boxOf(row);
    const frame = this.picture.getBoundingClientRect();
    const wanted = this.run.isObject(row) ? y + height + 16 / scale : y - 6 / scale;
    const onScreen = new DOMPoint(x, wanted).matrixTransform(this.picture.getScreenCTM());
    const across = Math.min(Math.max(onScreen.x, frame.left + 2), frame.right - 90) - onScreen.x;
    const down = Math.min(Math.max(onScreen.y, frame.top + 14), frame.bottom - 4) - onScreen.y;
    const place = `translate(${x + across / scale} ${wanted + down / scale}) scale(${1 / scale})`;
    const isOutOfView =
      Math.abs(across) > 90 + this.run.width[row] * scale || Math.abs(down) > 30 + height * scale;
    return isOutOfView ? "" : shape("text", { transform: place }, nameOf(this.run, row));
  }
}
