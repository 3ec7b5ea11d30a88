"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const on = (selector, event, handle) =>
  all(selector).forEach((each) => each.addEventListener(event, () => handle(each)));

const classRows = all("#classes tbody tr");

function sortClasses(button) {
  const heading = button.parentElement;
  const column = heading.cellIndex;
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const text = (row) => row.cells[column].textContent;
  const number = (row) => parseFloat(text(row).replaceAll(",", ""));
  const byName = (a, b) => sign * text(a).localeCompare(text(b), undefined, { numeric: true });
  // Undefined values go last in either direction.
  const byNumber = (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b));
  all("#classes th").forEach((each) => each.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = classRows[0].parentElement;
  classRows.sort(column ? byNumber : byName).forEach((row) => body.append(row));
}

function searchClasses(input) {
  const wanted = input.value.trim().toLowerCase();
  for (const row of classRows) row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
  const shown = classRows.filter((row) => !row.hidden).length;
  byId("shown").textContent = wanted ? `${shown} of ${classRows.length}` : "";
}

function showCurve(button) {
  const line = byId("class-curve");
  const { width, height } = line.dataset;
  const point = (thousandths, recall) => [(width * recall) / 100, height * (1 - thousandths / 1000)];
  line.setAttribute("points", button.dataset.curve.split(" ").map(point).join(" "));
  Object.assign(byId("class-key"), { textContent: button.textContent, hidden: false });
  byId("curves").scrollIntoView({ block: "nearest" });
}

function showStop(slider) {
  const [across, ...values] = JSON.parse(slider.dataset.stops)[slider.value];
  all("#threshold output").forEach((output, at) => (output.textContent = values[at]));
  slider.setAttribute("aria-valuetext", values[0]);
  byId("cursor").setAttribute("transform", `translate(${across})`);
}

function showLayer(box) {
  all(`.mark.${box.value}`).forEach((mark) => mark.classList.toggle("off", !box.checked));
}

function enlarge(button) {
  button.parentElement.classList.toggle("enlarged");
  button.scrollIntoView({ block: "nearest" });
}

on("#classes th button", "click", sortClasses);
on("#search", "input", searchClasses);
on("[data-curve]", "click", showCurve);
on("#slider", "input", showStop);
on("#images input", "change", showLayer);
on("figure button", "click", enlarge);
// Buttons stand in for links, which would navigate the viewer's frame.
on("[data-show]", "click", (button) => byId(button.dataset.show).scrollIntoView());
