// Zooms and pans some pictures as one, by wheel, drag, pinch and keys.

import { all } from "./dom.js";

const CLOSEST = 200;

export class Zoom {
  #pointers = new Map();

  /** `onMove` is called whenever the region in view has changed. */
  constructor(container, onMove) {
    Object.assign(this, { container, onMove });
    container.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    container.addEventListener("pointerdown", (event) => this.#press(event));
    container.addEventListener("pointermove", (event) => this.#drag(event));
    for (const end of ["pointerup", "pointercancel", "pointerleave"]) {
      container.addEventListener(end, (event) => this.#pointers.delete(event.pointerId));
    }
    container.addEventListener("dblclick", (event) => this.by(2, this.pointAt(event)));
    container.addEventListener("keydown", (event) => this.#key(event));
  }

  show(region) {
    this.region = region;
    for (const picture of all("svg", this.container)) {
      picture.setAttribute("viewBox", region.join(" "));
    }
    this.onMove();
  }

  /** Screen pixels for each of the image's units. */
  get scale() {
    return this.container.querySelector("svg").getScreenCTM().a;
  }

  pointAt({ clientX, clientY, target }) {
    const picture = target.closest("svg") ?? this.container.querySelector("svg");
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(
      picture.getScreenCTM().inverse(),
    );
    return [x, y];
  }

  by(factor, centre) {
    const [left, top, width, height] = this.region;
    const [x, y] = centre ?? [left + width / 2, top + height / 2];
    const zoom = Math.max(...this.whole.slice(2)) / Math.max(width, height);
    const shrink = zoom / Math.min(Math.max(zoom * factor, 0.8), CLOSEST);
    this.show([x + (left - x) * shrink, y + (top - y) * shrink, width * shrink, height * shrink]);
  }

  #pan(across, down) {
    const [left, top, width, height] = this.region;
    this.show([left - across / this.scale, top - down / this.scale, width, height]);
  }

  #wheel(event) {
    event.preventDefault();
    this.by(Math.exp(-Math.max(-100, Math.min(event.deltaY, 100)) / 300), this.pointAt(event));
  }

  #press(event) {
    this.hasMoved = false;
    this.#pointers.set(event.pointerId, event);
  }

  #drag(event) {
    const before = this.#pointers.get(event.pointerId);
    const gap = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    if (!before || (!this.hasMoved && gap(before, event) < 4)) return;
    this.hasMoved = true;
    this.#pointers.set(event.pointerId, event);
    const other = [...this.#pointers.values()].find((each) => each !== event);
    if (other) this.by(gap(event, other) / (gap(before, other) || 1), this.pointAt(other));
    else this.#pan(event.clientX - before.clientX, event.clientY - before.clientY);
  }

  #key(event) {
    const act = {
      "+": () => this.by(1.5),
      "=": () => this.by(1.5),
      "-": () => this.by(1 / 1.5),
      0: () => this.show(this.whole),
      ArrowLeft: () => this.#pan(60, 0),
      ArrowRight: () => this.#pan(-60, 0),
      ArrowUp: () => this.#pan(0, 60),
      ArrowDown: () => this.#pan(0, -60),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }
}
