// A table or a gallery is one stop for the Tab key, and the arrow keys move within it.

import { all } from "./dom.js";

const SIDEWAYS = { ArrowLeft: -1, ArrowRight: 1 };
const UPRIGHT = { ArrowUp: -1, ArrowDown: 1 };

/** Call it after a group's buttons have been replaced. */
export function keepOneStop(within, stop) {
  const buttons = all("button", within.closest("[data-arrows]"));
  for (const button of buttons) {
    const index = button === (stop ?? buttons[0]) ? 0 : -1;
    if (button.tabIndex !== index) button.tabIndex = index;
  }
}

function nearestButton(from, buttons, direction) {
  const start = from.getBoundingClientRect();
  let [nearest, least] = [undefined, Infinity];
  for (const button of buttons) {
    const { top, right } = button.getBoundingClientRect();
    const ahead = direction * (top - start.top);
    const distance = ahead + 4 * Math.abs(right - start.right);
    if (ahead > start.height / 2 && distance < least) [nearest, least] = [button, distance];
  }
  return nearest;
}

for (const group of all("[data-arrows]")) {
  keepOneStop(group);
  group.addEventListener("focusin", ({ target }) => {
    if (target.tabIndex < 0) keepOneStop(group, target);
  });
  group.addEventListener("keydown", (event) => {
    const buttons = all("button", group);
    let next = { Home: buttons[0], End: buttons.at(-1) }[event.key];
    if (event.key in SIDEWAYS) next = buttons[buttons.indexOf(event.target) + SIDEWAYS[event.key]];
    if (event.key in UPRIGHT) next = nearestButton(event.target, buttons, UPRIGHT[event.key]);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}
