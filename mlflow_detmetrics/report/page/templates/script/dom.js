// Builds elements. Text is only ever appended as text, never parsed as markup.

const REST_MS = 400;

export const byId = (id) => document.getElementById(id);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const element = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Gives `parent` a child for each item. One whose item is as it was stays, which saves layout. */
export function showItems(parent, items, build) {
  const keys = items.map((item) => JSON.stringify(item));
  const wanted = new Set(keys);
  for (const child of [...parent.children]) if (!wanted.has(child.itemKey)) child.remove();
  let next = parent.firstElementChild;
  for (const [at, itemKey] of keys.entries()) {
    if (next?.itemKey === itemKey) next = next.nextElementSibling;
    else parent.insertBefore(Object.assign(build(items[at]), { itemKey }), next);
  }
  while (parent.children.length > items.length) parent.lastElementChild.remove();
}

/** A user's name, which must not reorder what stands beside it if it is written right to left. */
export const isolated = (name) => `\u2068${name}\u2069`;

const WHOLE = new Intl.NumberFormat("en");
export const whole = (count) => WHOLE.format(count);
export const rate = (value) => (Number.isFinite(value) ? value.toFixed(3) : "-");
export const counted = (count, one, many = `${one}s`) =>
  `${whole(count)} ${count === 1 ? one : many}`;

/** The `thresholds` or the `photos` have changed, or every section is to `settle` right now. */
export const announce = (change) => document.dispatchEvent(new Event(change));
export const upon = (change, handle) => document.addEventListener(change, handle);

/** Has a section follow the thresholds: at once while it is in view, else when the slider rests. */
export function followThresholds(section, show) {
  let [isInView, pending] = [false, undefined];
  const catchUp = () => {
    if (pending === undefined) return;
    pending = clearTimeout(pending);
    show();
  };
  new IntersectionObserver((entries) => {
    isInView = entries.at(-1).isIntersecting;
    if (isInView) catchUp();
  }).observe(section);
  upon("thresholds", () => {
    clearTimeout(pending);
    pending = setTimeout(catchUp, REST_MS);
    if (isInView) catchUp();
  });
  upon("settle", catchUp);
}
