// A gallery's tiles: whole images, or crops around single cases.

import { imageNames, NONE } from "./data.js";
import { element, isolated, shape, whole } from "./dom.js";
import { drawBackdrop, drawImage, drawShapes, frameOf, regionAround } from "./drawing.js";
import { keepOneStop } from "./keyboard.js";
import { baseline, candidate, roleOf, runs } from "./run.js";
import { companionFor, describeChosen } from "./selection.js";
import { openViewer } from "./viewer.js";
import { describeImage, signed } from "./words.js";

/** What a selection shows in turn: each has an `image`, and a crop also its `row`. */
export function itemsOf({ choice, rows, images }) {
  if (choice.view === "crops") return rows.map((row) => ({ image: candidate.image[row], row }));
  return images.map((image) => ({ image }));
}

function picture(run, image, region, shapes) {
  const svg = shape("svg", { "aria-hidden": true });
  const fit = (box) => svg.setAttribute("viewBox", (region ?? box).join(" "));
  fit([0, 0, ...frameOf(image)]);
  svg.append(drawBackdrop(image, fit), ...shapes);
  return element("span", {}, svg, baseline ? element("small", {}, roleOf(run)) : "");
}

function wholeImage({ isChosen, changes }, { image }) {
  const pictures = runs.map((run) =>
    picture(run, image, undefined, drawImage(run, image, isChosen)),
  );
  if (!changes) return [pictures, isolated(imageNames[image]), describeImage(candidate, image)];
  const [broken, fixed, alarms] = ["broken", "fixed", "alarms"].map((key) => changes[key][image]);
  const counts = `${whole(broken)} broken, ${whole(fixed)} fixed`;
  return [
    pictures,
    isolated(imageNames[image]),
    alarms ? `${counts}, false alarms ${signed(alarms)}` : counts,
  ];
}

function crop(selection, { image, row }) {
  const rows = [companionFor(selection, candidate, row), row].filter((each) => each !== NONE);
  const region = regionAround(candidate, rows);
  const object = rows.find((each) => candidate.isObject(each));
  const pictures = runs.map((run) => {
    const isSame = (_, each) => run.objectOf(each) === object;
    return picture(
      run,
      image,
      region,
      run === candidate ? drawShapes(run, rows) : drawImage(run, image, isSame),
    );
  });
  return [pictures, ...describeChosen(selection, candidate, row), isolated(imageNames[image])];
}

/** Fills a gallery with some of the `items`. `onClose` gets the one that the viewer was left at. */
export function showTiles(gallery, selection, items, [first, count], onClose) {
  const isCrops = selection.choice.view === "crops";
  const tiles = items.slice(first, first + count).map((item, at) => {
    const [pictures, heading, ...details] = (isCrops ? crop : wholeImage)(selection, item);
    const tile = element(
      "button",
      { class: "tile", "data-image": imageNames[item.image] },
      element("span", { class: "pictures" }, ...pictures),
      element("strong", {}, heading),
      ...details.map((line) => element("span", { class: "quiet" }, line)),
    );
    tile.addEventListener("click", () => openViewer(selection, items, first + at, onClose));
    return tile;
  });
  gallery.classList.toggle("crops", isCrops);
  gallery.classList.toggle("pairs", Boolean(baseline));
  gallery.replaceChildren(...tiles);
  keepOneStop(gallery);
}
