// Builds elements. Text is only ever appended as text, never parsed as markup.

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

/** A user's name, which must not reorder what stands beside it if it is written right to left. */
export const isolated = (name) => `\u2068${name}\u2069`;

const WHOLE = new Intl.NumberFormat("en");
export const whole = (count) => WHOLE.format(count);
export const rate = (value) => (Number.isFinite(value) ? value.toFixed(3) : "-");
export const counted = (count, one, many = `${one}s`) =>
  `${whole(count)} ${count === 1 ? one : many}`;

/** Tells the other modules that the `thresholds` or the `photos` have changed. */
export const announce = (change) => document.dispatchEvent(new Event(change));
export const upon = (change, handle) => document.addEventListener(change, handle);
