// An image with its shapes, as SVG. Lengths are in the page's units, and not in pixels.

import { data, NONE } from "./data.js";
import { shape } from "./dom.js";
import { photoOf } from "./photos.js";
import { OUTCOMES } from "./run.js";

const MOST_SHAPES = 1000;

export const penOf = (run, row) => (OUTCOMES[run.outcome[row]] ?? "dropped").replace(" ", "-");

/** A row's lines, and its keypoints as lines of no length. */
function pathsOf(run, row) {
  const { starts, begins, x, y } = run.outlines;
  const [first, last] = [starts[row], starts[row + 1]];
  if (!(last > first)) {
    const [left, top, width, height] = run.boxOf(row);
    return { lines: `M${left} ${top}h${width}v${height}h${-width}z`, dots: "" };
  }
  const paths = { lines: "", dots: "" };
  for (let at = first; at < last; at++) {
    if (begins[at] && (at + 1 === last || begins[at + 1])) paths.dots += `M${x[at]} ${y[at]}h0`;
    else paths.lines += `${begins[at] ? "M" : "L"}${x[at]} ${y[at]}`;
  }
  return paths;
}

/** One group for each pen. A dark line under each keeps it visible on any photo. */
export function drawShapes(run, rows, emphasis = "") {
  const byPen = Map.groupBy(rows.slice(0, MOST_SHAPES), (row) => penOf(run, row));
  return [...byPen].map(([pen, members]) => {
    const paths = members.map((row) => pathsOf(run, row));
    const [lines, dots] = ["lines", "dots"].map((part) => paths.map((each) => each[part]).join(""));
    return shape(
      "g",
      { class: `${pen} ${emphasis}` },
      shape("path", { class: "halo", d: lines }),
      shape("path", { class: data.isFilled ? "pen filled" : "pen", d: lines }),
      ...(dots ? [shape("path", { class: "pen dots", d: dots })] : []),
    );
  });
}

/** The chosen rows with their partners, over the others, which are faint. */
export function drawImage(run, image, isChosen) {
  const rows = run.rowsOn(image);
  const strong = rows.filter((row) => isChosen(run, run.caseOf(row)));
  const chosen = new Set(strong);
  const faint = rows.filter((row) => !chosen.has(row));
  return [...drawShapes(run, faint, "faint"), ...drawShapes(run, strong)];
}

/** The width and height in which an image's shapes are: the truth's, or else the photo's. */
export function frameOf(image, photo) {
  const { width, height, isSized } = data.images.columns;
  if (photo && !isSized[image]) return photo.size.map((side) => side / data.unit);
  return [width[image] || 1, height[image] || 1];
}

/** A blank canvas at once, and the photo when it has loaded. Then `onFrame` gets its frame. */
export function drawBackdrop(image, onFrame) {
  const [width, height] = frameOf(image);
  const backdrop = shape("g", {}, shape("rect", { class: "blank", width, height }));
  photoOf(image).then((photo) => {
    if (!photo) return;
    const [width, height] = frameOf(image, photo);
    // The truth's size shows whether a photo was labelled before its EXIF turned it.
    const isAsStored = (width - height) * (photo.size[0] - photo.size[1]) < 0;
    const place = {
      width,
      height,
      preserveAspectRatio: "none",
      class: isAsStored ? "as-stored" : "",
    };
    backdrop.replaceChildren(shape("image", { href: photo.url, ...place }));
    backdrop.classList.add("photo");
    onFrame?.([0, 0, width, height]);
  });
  return backdrop;
}

/** A square around some rows, with room to see what surrounds them. */
export function regionAround(run, rows) {
  const boxes = rows.filter((row) => row !== NONE).map((row) => run.boxOf(row));
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => [
    Math.min(...boxes.map((box) => box[axis])),
    Math.max(...boxes.map((box) => box[axis] + box[axis + 2])),
  ]);
  const side = Math.max(right - left, bottom - top) * 1.2 + 40;
  return [(left + right - side) / 2, (top + bottom - side) / 2, side, side];
}
