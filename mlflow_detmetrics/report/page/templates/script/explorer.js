// The filters, and the gallery of what they choose, a page at a time.

import { all, byId, counted, followThresholds, upon, whole } from "./dom.js";
import { NO_FILTERS, select } from "./selection.js";
import { keepAnyScore } from "./thresholds.js";
import { itemsOf, showTiles } from "./tiles.js";

const PER_PAGE = { images: 12, crops: 24 };
const [filters, gallery] = ["filters", "gallery"].map(byId);
let first = 0;

const chosenFilters = () => Object.fromEntries(new FormData(filters));

function showGallery() {
  const selection = select(chosenFilters());
  const { choice, rows, images, changes } = selection;
  const [items, size] = [itemsOf(selection), PER_PAGE[choice.view]];
  first = Math.max(0, Math.min(first, items.length - 1));
  first -= first % size;
  showTiles(gallery, selection, items, [first, size], (at) => {
    first = at;
    showGallery();
    gallery.children[at - first]?.focus();
  });
  const cases = counted(rows.length, changes ? "changed object" : "case");
  byId("found").textContent = `${counted(images.length, "image")}, ${cases}`;
  const last = Math.min(first + size, items.length);
  byId("page").textContent = `${whole(first + 1)}–${whole(last)} of ${whole(items.length)}`;
  byId("nothing").hidden = items.length > 0;
  byId("widen").hidden = choice.outcome === "";
  byId("pages").hidden = items.length <= size;
  byId("earlier").disabled = first === 0;
  byId("later").disabled = last === items.length;
}

/** Sets every filter: those that `choice` does not name are cleared. */
export function choose(choice) {
  const values = { ...NO_FILTERS, outcome: "mistake", view: "images", ...choice };
  for (const field of filters.elements) field.value = values[field.name];
  filters.querySelector("details").open = all("details [name]", filters).some(({ value }) => value);
  first = 0;
  showGallery();
}

function turnPage(direction, button) {
  first += direction * PER_PAGE[chosenFilters().view];
  showGallery();
  gallery.scrollIntoView();
  if (button.disabled) gallery.firstElementChild.focus({ preventScroll: true });
}

filters.addEventListener("input", () => {
  first = 0;
  showGallery();
});
filters.addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => {
  keepAnyScore(false);
  choose({ outcome: "" });
});
byId("widen").addEventListener("click", () => {
  choose({ ...chosenFilters(), outcome: "" });
  gallery.firstElementChild?.focus();
});
byId("earlier").addEventListener("click", ({ target }) => turnPage(-1, target));
byId("later").addEventListener("click", ({ target }) => turnPage(1, target));
followThresholds(byId("explorer"), showGallery);
upon("photos", showGallery);
