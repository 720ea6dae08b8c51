// Zooms and pans the diagram. A plain wheel, or one finger going up or down, always scrolls the page.
const zoomer = (() => {
  const svg = document.querySelector("#viewer svg");
  const view = svg.viewBox.baseVal;
  const whole = { x: 0, y: 0, width: view.width, height: view.height };
  const MOST_ZOOM = 40;
  const STEP = 1.5;
  const DRAG_PIXELS = 4; // a press that moves less is a click
  let drag = null; // where a press began, and the point of the drawing that it holds
  let pinch = null; // likewise for two fingers, with the distance between them
  let hasDragged = false;

  function pointAt({ clientX, clientY }) {
    return new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
  }

  // The view stays inside the drawing, which therefore never goes blank.
  function moveTo(x, y) {
    view.x = Math.min(Math.max(x, 0), whole.width - view.width);
    view.y = Math.min(Math.max(y, 0), whole.height - view.height);
  }

  function keepUnder(place, held) {
    const point = pointAt(place);
    moveTo(view.x + held.x - point.x, view.y + held.y - point.y);
  }

  function zoom(factor, around = { x: view.x + view.width / 2, y: view.y + view.height / 2 }) {
    const width = Math.min(Math.max(view.width / factor, whole.width / MOST_ZOOM), whole.width);
    const ratio = width / view.width;
    view.width = width;
    view.height = (whole.height * width) / whole.width;
    moveTo(around.x - (around.x - view.x) * ratio, around.y - (around.y - view.y) * ratio);
  }

  function fit() {
    Object.assign(view, whole);
  }

  function reveal(shape) {
    const box = shape.getBBox();
    const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
    const isInView = x > view.x && x < view.x + view.width && y > view.y && y < view.y + view.height;
    if (!isInView) moveTo(x - view.width / 2, y - view.height / 2);
  }

  function fingers({ touches: [one, other] }) {
    return {
      clientX: (one.clientX + other.clientX) / 2,
      clientY: (one.clientY + other.clientY) / 2,
      distance: Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1,
    };
  }

  svg.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a pinch on a touchpad comes with Ctrl too
    event.preventDefault();
    zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.004)), pointAt(event));
  }, { passive: false });

  svg.addEventListener("pointerdown", (event) => {
    hasDragged = false;
    drag = event.button === 0 && event.isPrimary ? { start: event, held: pointAt(event) } : null;
  });
  addEventListener("pointermove", (event) => {
    if (!drag) return;
    hasDragged ||= Math.hypot(event.clientX - drag.start.clientX, event.clientY - drag.start.clientY) > DRAG_PIXELS;
    if (hasDragged) keepUnder(event, drag.held);
  });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => { drag = null; });
  svg.addEventListener("click", (event) => {
    if (hasDragged) event.stopImmediatePropagation();
  });

  for (const type of ["touchstart", "touchend", "touchcancel"]) {
    svg.addEventListener(type, (event) => {
      pinch = event.touches.length === 2 ? { ...fingers(event), held: pointAt(fingers(event)) } : null;
    }, { passive: true });
  }
  svg.addEventListener("touchmove", (event) => {
    if (!pinch || !event.cancelable) return;
    event.preventDefault();
    const now = fingers(event);
    zoom(now.distance / pinch.distance, pinch.held);
    keepUnder(now, pinch.held);
    pinch.distance = now.distance;
  }, { passive: false });

  svg.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey) return; // the browser's own zoom
    const factor = { "+": STEP, "=": STEP, "-": 1 / STEP, 0: 1 / MOST_ZOOM }[event.key];
    if (!factor) return;
    zoom(factor);
    reveal(event.target);
  });
  document.getElementById("zoom-in").addEventListener("click", () => zoom(STEP));
  document.getElementById("zoom-out").addEventListener("click", () => zoom(1 / STEP));
  document.getElementById("reset").addEventListener("click", fit);
  addEventListener("beforeprint", fit);

  svg.style.setProperty("--most-height", `${1.3 * whole.height}px`); // a small network need not fill the window
  return { reveal };
})();
