// One image, large: both runs side by side, what was paired with what, and a list of its cases.

import { imageNames, NONE } from "./data.js";
import { all, byId, element, shape, upon, whole } from "./dom.js";
import { frameOf, penOf, regionAround } from "./drawing.js";
import { keepOneStop } from "./keyboard.js";
import { baseline, candidate, HIT, roleOf, runs } from "./run.js";
import { companionFor, describeChosen } from "./selection.js";
import { Stage } from "./stage.js";
import { Zoom } from "./zoom.js";

const MOST_CASES = 200;
const viewer = byId("viewer");
const zoom = new Zoom(byId("stages"), showPointed);

// `items` are images, or cases with their `row`. What is `hovered` comes before what is `pinned`.
let viewing;

export function openViewer(selection, items, at, onClose) {
  viewing = { selection, items, onClose };
  byId("viewer-thresholds").append(byId("thresholds"));
  viewer.showModal();
  turnTo(at);
}

function turnTo(at) {
  const { items, selection } = viewing;
  if (!(at in items)) return;
  const { image, row } = items[at];
  const onFrame = (frame) => {
    if (viewing.at !== at) return;
    if (zoom.region === zoom.whole) zoom.show(frame);
    zoom.whole = frame;
  };
  const stages = runs.map((run) => new Stage(run, image, run === candidate ? onFrame : undefined));
  const pinned = row === undefined ? undefined : { run: candidate, row };
  Object.assign(viewing, { at, stages, pinned, hovered: undefined });
  Object.assign(byId("viewed"), { textContent: imageNames[image], title: imageNames[image] });
  byId("place").textContent = `${whole(at + 1)} of ${whole(items.length)}`;
  byId("stages").replaceChildren(...stages.map((stage) => stage.figure));
  zoom.whole = [0, 0, ...frameOf(image)];
  zoom.show(pinned ? surroundings(pinned, selection) : zoom.whole);
  showShapes();
}

/** Twice a crop's width, unless that is most of the image anyway. */
function surroundings({ run, row }, selection) {
  const [x, y, side] = regionAround(run, [row, companionFor(selection, run, row)]);
  const isMost = 2 * side > Math.min(...zoom.whole.slice(2));
  return isMost ? zoom.whole : [x - side / 2, y - side / 2, 2 * side, 2 * side];
}

function showShapes() {
  if (!viewer.open) return;
  for (const stage of viewing.stages) stage.draw(viewing.selection.isChosen);
  byId("cases").replaceChildren(...viewing.stages.toReversed().map(listCases));
  keepOneStop(byId("cases"));
  showPointed();
}

/** The chosen ones first, then the other mistakes. */
function listCases(stage) {
  const { run } = stage;
  const rank = (row) => 2 * !viewing.selection.isChosen(run, row) + (run.outcome[row] === HIT);
  const cases = stage.visibleRows().filter((row) => run.caseOf(row) === row);
  const shown = cases.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_CASES);
  const rest = cases.length > shown.length ? `and ${whole(cases.length - shown.length)} more` : "";
  const heading = baseline ? [element("h3", {}, roleOf(run))] : [];
  return element("div", {}, ...heading, ...shown.map((row) => caseButton(run, row)), rest);
}

function caseButton(run, row) {
  const [heading, details] = describeChosen(viewing.selection, run, row);
  const line = shape("path", { class: `pen ${penOf(run, row)}`, d: "M0 4H30" });
  const swatch = shape("svg", { class: "swatch", viewBox: "0 0 30 8" }, line);
  const button = element(
    "button",
    {},
    swatch,
    heading,
    " ",
    element("span", { class: "quiet" }, details),
  );
  for (const event of ["pointerenter", "focus"])
    button.addEventListener(event, () => hover({ run, row }));
  for (const event of ["pointerleave", "blur"]) button.addEventListener(event, () => hover());
  button.addEventListener("click", () => {
    viewing.pinned = { run, row };
    zoom.show(surroundings(viewing.pinned, viewing.selection));
  });
  return button;
}

function hover(target) {
  viewing.hovered = target;
  if (viewer.open) showPointed();
}

/** In the other run, the same object is brought out. */
function showPointed() {
  const { hovered, pinned, selection, stages } = viewing;
  const target = hovered ?? pinned;
  const sentences = [];
  for (const stage of stages) {
    const { run } = stage;
    const row = run === target?.run ? target.row : (target?.run.objectOf(target.row) ?? NONE);
    const shown = row === NONE ? NONE : run.caseOf(row);
    const rows = shown === NONE ? [] : [shown, companionFor(selection, run, shown)];
    stage.point(rows, zoom.scale, byId("all-labels").checked);
    if (shown === NONE) continue;
    const words = describeChosen(selection, run, shown).filter(Boolean).join(", ");
    sentences.push(baseline ? `${roleOf(run)}, ${words}.` : words);
  }
  byId("pointed").textContent = sentences.join(" ") || "Point at a shape to see what became of it.";
}

function targetOf(event) {
  const stage = viewing.stages.find((each) => each.picture.contains(event.target));
  const row = stage?.rowAt(zoom.pointAt(event), zoom.scale);
  return row === undefined ? undefined : { run: stage.run, row };
}

byId("stages").addEventListener("pointermove", (event) => {
  if (!event.buttons) hover(targetOf(event));
});
byId("stages").addEventListener("pointerleave", () => hover());
byId("stages").addEventListener("click", (event) => {
  if (!zoom.hasMoved) viewing.pinned = targetOf(event);
  showPointed();
});

const ACTIONS = {
  previous: () => turnTo(viewing.at - 1),
  next: () => turnTo(viewing.at + 1),
  "zoom-in": () => zoom.by(1.5),
  "zoom-out": () => zoom.by(1 / 1.5),
  fit: () => zoom.show(zoom.whole),
  close: () => viewer.close(),
};
for (const [id, act] of Object.entries(ACTIONS)) byId(id).addEventListener("click", act);
viewer.addEventListener("keydown", (event) => {
  const act = { PageUp: ACTIONS.previous, PageDown: ACTIONS.next }[event.key];
  if (!act || event.target.closest("#thresholds")) return;
  event.preventDefault();
  act();
  byId("stages").focus();
});
viewer.addEventListener("close", () => {
  byId("bar").append(byId("thresholds"));
  viewing.onClose(viewing.at);
});

// The page has two legends, and they move as one.
for (const box of all("[data-layer]")) {
  box.addEventListener("change", () => {
    for (const twin of all(`[data-layer="${box.dataset.layer}"]`)) twin.checked = box.checked;
    document.body.classList.toggle(`without-${box.dataset.layer}`, !box.checked);
    showShapes();
  });
}
byId("all-labels").addEventListener("change", showPointed);
upon("thresholds", showShapes);
new ResizeObserver(() => viewer.open && showPointed()).observe(byId("stages"));
