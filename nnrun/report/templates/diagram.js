// Zoom, pan and hover for the diagram. Names reach the page through textContent alone.
"use strict";
(() => {
  const svg = document.querySelector("#viewer svg");
  const tip = document.getElementById("tip");
  const units = JSON.parse(document.getElementById("units").textContent);
  const view = svg.viewBox.baseVal;
  const whole = { x: 0, y: 0, width: view.width, height: view.height };
  const MOST_ZOOM = 40;
  let held = null; // the point of the drawing that a drag holds on to

  svg.style.maxHeight = `min(88vh, ${1.3 * whole.height}px)`; // a small network need not fill the window

  function pointAt(event) {
    return new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  }

  function zoom(factor, around = { x: view.x + view.width / 2, y: view.y + view.height / 2 }) {
    const width = Math.min(Math.max(view.width / factor, whole.width / MOST_ZOOM), whole.width);
    if (width === whole.width) return Object.assign(view, whole);
    const ratio = width / view.width;
    view.x = around.x - (around.x - view.x) * ratio;
    view.y = around.y - (around.y - view.y) * ratio;
    view.width = width;
    view.height *= ratio;
  }

  function add(parent, className, text = "") {
    return parent.appendChild(Object.assign(document.createElement("div"), { className, textContent: text }));
  }

  function describe(unit) {
    tip.replaceChildren();
    add(tip, "title", unit.title);
    add(tip, "about", unit.about);
    for (const list of unit.lists) {
      add(tip, "heading", list.heading);
      for (const [name, weight] of list.rows) {
        const row = add(tip, "row");
        add(row, "name", name);
        add(row, { "+": "positive", "-": "negative" }[weight[0]] ?? "", weight);
      }
    }
  }

  function focusOn(index) {
    for (const shape of svg.querySelectorAll(".lit")) shape.classList.remove("lit");
    tip.hidden = index === undefined;
    svg.classList.toggle("focused", !tip.hidden);
    if (tip.hidden) return;
    for (const shape of svg.querySelectorAll(`[data-unit="${index}"], [data-ends~="${index}"]`)) {
      shape.classList.add("lit");
    }
    describe(units[index]);
  }

  // In the far corner of the window, where it covers the fewest of the links that it lists.
  function placeTip(event) {
    const frame = svg.getBoundingClientRect();
    const onLeft = event.clientX > frame.left + frame.width / 2;
    const left = onLeft ? frame.left + 8 : frame.right - tip.offsetWidth - 8;
    const top = Math.min(event.clientY - tip.offsetHeight / 2, innerHeight - tip.offsetHeight - 8);
    tip.style.left = `${Math.max(left, 8)}px`;
    tip.style.top = `${Math.max(top, 8)}px`;
  }

  svg.addEventListener("wheel", (event) => {
    // With nothing left to zoom out of, the wheel scrolls the page.
    if (event.deltaY > 0 && view.width >= whole.width) return;
    event.preventDefault();
    zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), pointAt(event));
  }, { passive: false });
  svg.addEventListener("pointerdown", (event) => {
    if (event.button === 0) held = pointAt(event);
  });
  addEventListener("pointermove", (event) => {
    if (!held) return;
    const point = pointAt(event);
    view.x += held.x - point.x;
    view.y += held.y - point.y;
  });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => { held = null; });
  svg.addEventListener("pointerover", (event) => {
    focusOn(event.target.dataset.unit);
    placeTip(event);
  });
  svg.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "touch") focusOn(undefined); // a finger leaves as soon as it lifts
  });
  document.getElementById("zoom-in").addEventListener("click", () => zoom(1.5));
  document.getElementById("zoom-out").addEventListener("click", () => zoom(1 / 1.5));
  document.getElementById("reset").addEventListener("click", () => Object.assign(view, whole));
})();
