// Leads from a number to its images and back again, and takes the keyboard's focus along.

import { all, announce, byId } from "./dom.js";
import { choose } from "./explorer.js";
import { keepAnyScore } from "./thresholds.js";

let origin;

function goTo(section) {
  announce("settle"); // Or the section would move as those above it catch up.
  const heading = section.querySelector("h2");
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
  section.scrollIntoView();
}

function follow(link) {
  const { anyScore, ...choice } = JSON.parse(link.dataset.choose);
  origin = { link, section: link.closest("section") };
  keepAnyScore(Boolean(anyScore));
  choose(choice);
  byId("back").hidden = false;
  goTo(byId("explorer"));
}

/** A count is a new button after each move of the slider, so it is found by what it chooses. */
function goBack() {
  const { link, section } = origin;
  keepAnyScore(false);
  byId("back").hidden = true;
  goTo(section);
  const isTwin = (each) => each.dataset.choose === link.dataset.choose;
  const button = link.isConnected ? link : all("[data-choose]", section).find(isTwin);
  button?.focus();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.choose) follow(button);
  if (button?.dataset.show) {
    keepAnyScore(false);
    goTo(byId(button.dataset.show));
  }
});
byId("back").addEventListener("click", goBack);

// Whatever is scrolled to must clear the bar, whose height depends on the page's width.
new ResizeObserver(() => {
  document.documentElement.style.scrollPaddingTop = `${byId("bar").offsetHeight + 8}px`;
}).observe(byId("bar"));
