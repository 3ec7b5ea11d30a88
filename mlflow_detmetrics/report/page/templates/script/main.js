// Fills the menus, and draws the page for the first time.

import "./classes.js";
import "./curves.js";
import "./digests.js";
import "./matrix.js";
import "./navigation.js";
import { data } from "./data.js";
import { all, announce, byId, isolated } from "./dom.js";

const { compare } = new Intl.Collator(undefined, { numeric: true });
const alphabetical = [...data.classes.entries()].sort(([, a], [, b]) => compare(a, b));
for (const [label, name] of alphabetical) {
  for (const menu of all("[data-classes]", byId("filters"))) menu.append(new Option(name, label));
  byId("scope").append(new Option(`for ${isolated(name)}`, label));
  if (data.classScores[label]?.curve.length) byId("curve-class").append(new Option(name, label));
}

announce("thresholds");
announce("settle");
window.addEventListener("beforeprint", () => announce("settle"));
document.body.ariaBusy = false;
