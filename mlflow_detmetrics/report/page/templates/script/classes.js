// The table of classes. Its counts are those of the confusion matrix.

import { data } from "./data.js";
import { all, byId, element, followThresholds, rate, showItems, whole } from "./dom.js";
import { keepOneStop } from "./keyboard.js";
import { candidate } from "./run.js";
import { ratesOf, tally } from "./tally.js";
import { linkTo } from "./words.js";

const ROWS_AT_FIRST = 100;

// A count has the outcome and the side of the matrix that its images are chosen by.
const COLUMNS = [
  { key: "name", heading: "class" },
  { key: "AP", heading: "AP" },
  { key: "objects", heading: "objects", outcome: "object", side: "truth" },
  { key: "hits", heading: "hits", outcome: "hit", side: "truth" },
  { key: "missed", heading: "missed", outcome: "missed", side: "truth" },
  { key: "mistaken", heading: "taken for another", outcome: "wrong class", side: "truth" },
  { key: "alarms", heading: "false alarms", outcome: "false alarm", side: "predicted" },
  { key: "impostors", heading: "others taken for it", outcome: "wrong class", side: "predicted" },
  { key: "precision", heading: "precision" },
  { key: "recall", heading: "recall" },
  { key: "AP_50", heading: "AP at 0.5" },
  { key: "AP_75", heading: "AP at 0.75" },
  { key: "AR", heading: "AR" },
].filter(({ key }) => !/^A[PR]/.test(key) || data.classScores.some((each) => each[key] !== null));

const classTable = byId("classes").querySelector("table");
const sorting = { key: "AP", sign: 1 };
let [showsAll, isPrinting] = [false, false];

function compareClasses(a, b) {
  const { key, sign } = sorting;
  if (key === "name") return sign * a.name.localeCompare(b.name, undefined, { numeric: true });
  // Undefined values go last in either direction.
  return Number.isFinite(b[key]) - Number.isFinite(a[key]) || sign * (a[key] - b[key]) || 0;
}

function classCell(row, { key, outcome, side }) {
  if (key === "name")
    return linkTo({ label: row.label, outcome: "" }, element("bdi", {}, row.name));
  if (!outcome) return rate(row[key]);
  return row[key] ? linkTo({ outcome, [side]: row.label, view: "crops" }, whole(row[key])) : "0";
}

function showClasses() {
  const wanted = byId("search").value.trim().toLowerCase();
  const rows = tally(candidate)
    .classes.map((counts, label) => {
      return {
        label,
        name: data.classes[label],
        ...data.classScores[label],
        ...counts,
        ...ratesOf(counts),
      };
    })
    .filter((row) => row.objects || row.kept);
  const found = rows.filter(({ name }) => name.toLowerCase().includes(wanted)).sort(compareClasses);
  const shown = showsAll || isPrinting ? found : found.slice(0, ROWS_AT_FIRST);
  showItems(classTable.tBodies[0], shown, (row) =>
    element("tr", {}, ...COLUMNS.map((column) => element("td", {}, classCell(row, column)))),
  );
  for (const [at, heading] of all("th", classTable).entries()) {
    const order = sorting.sign > 0 ? "ascending" : "descending";
    heading.ariaSort = COLUMNS[at].key === sorting.key ? order : null;
  }
  const isPart = shown.length < rows.length;
  byId("classes-shown").textContent = isPart
    ? `${whole(shown.length)} of ${whole(rows.length)}`
    : "";
  byId("all-classes").hidden = shown.length === found.length;
  keepOneStop(classTable);
}

for (const { key, heading } of COLUMNS) {
  const button = element("button", {}, heading);
  button.addEventListener("click", () => {
    Object.assign(sorting, { key, sign: sorting.key === key ? -sorting.sign : 1 });
    showClasses();
  });
  classTable.tHead.rows[0].append(element("th", {}, button));
}
byId("search").addEventListener("input", showClasses);
byId("all-classes").addEventListener("click", () => {
  showsAll = true;
  showClasses();
});
for (const event of ["beforeprint", "afterprint"]) {
  window.addEventListener(event, () => {
    isPrinting = event === "beforeprint";
    showClasses();
  });
}
followThresholds(byId("classes"), showClasses);
