// Lets the mouse, the keyboard and a finger open any part of the network. Names reach the page as textContent alone.
(() => {
  const svg = document.querySelector("#viewer svg");
  const tip = document.getElementById("tip");
  const details = document.getElementById("details");
  const finder = document.getElementById("find");
  const back = document.getElementById("back");
  const TIP_LINKS = 8; // of each list, so that the tip fits in the window
  const FIRST_LINKS = 100; // of each list, until the reader asks for all
  const shapes = []; // by glyph, its front sheet
  const trail = []; // the parts that were opened, the latest last

  for (const shape of svg.querySelectorAll("[data-unit]")) shapes[shape.dataset.unit] = shape;

  function add(parent, tag, className, textContent = "") {
    return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));
  }

  function addLinks(list, links, tag) {
    for (const link of links) {
      const row = add(list, tag, "row");
      add(row, "span", "name", link.title);
      if (link.weight !== undefined) {
        add(row, "span", link.weight < 0 ? "negative" : "positive", network.weightText(link.weight));
      }
      row.addEventListener("click", () => open(link, true));
    }
  }

  function addList(parent, heading, links) {
    const isTip = parent === tip;
    const shown = links.slice(0, isTip ? TIP_LINKS : FIRST_LINKS);
    const list = add(parent, "div", "links");
    const head = add(list, "div", "heading");
    add(head, "span", "", `${heading} ${links.length.toLocaleString("en")}`);
    if (links.some((link) => link.weight !== undefined)) add(head, "span", "hint", "weight");
    addLinks(list, shown, isTip ? "div" : "button");
    if (shown.length === links.length) return;
    if (isTip) {
      add(list, "div", "hint", `These are the first ${shown.length}. Click to see all.`);
      return;
    }
    const more = add(list, "button", "more", `Show all ${links.length.toLocaleString("en")}`);
    more.addEventListener("click", () => {
      const last = more.previousSibling;
      more.remove();
      addLinks(list, links.slice(shown.length), "button");
      last.nextSibling.focus();
    });
  }

  function describe(parent, part) {
    const { title, about, lists } = network.describe(part);
    parent.replaceChildren();
    add(parent, "div", "title", title).tabIndex = -1;
    add(parent, "div", "about", about);
    for (const [heading, links] of lists) addList(parent, heading, links);
  }

  // Lights the glyphs that hold the part, and their connectors. Returns the first one's shape.
  function light(part) {
    for (const shape of svg.querySelectorAll(".lit")) shape.classList.remove("lit");
    svg.classList.toggle("focused", Boolean(part));
    if (!part) return undefined;
    const overlaps = ({ first, count }) => first < part.first + part.count && part.first < first + count;
    const indexes = [...network.glyphs.keys()].filter((index) => overlaps(network.glyphs[index]));
    const selector = indexes.map((index) => `[data-unit="${index}"], [data-ends~="${index}"]`).join();
    for (const shape of svg.querySelectorAll(selector)) shape.classList.add("lit");
    return shapes[indexes[0]];
  }

  function show() {
    const part = trail.at(-1);
    const text = finder.value.trim();
    const shape = light(part);
    tip.hidden = true;
    back.hidden = !part;
    details.replaceChildren();
    details.scrollTop = 0;
    if (part) {
      zoomer.reveal(shape);
      describe(details, part);
    } else if (text) {
      addList(details, "Found", network.search(text));
    } else {
      addList(details, "Outputs", network.outputs());
    }
  }

  function open(part, takesFocus) {
    trail.push(part);
    show();
    if (takesFocus) details.firstChild.focus({ preventScroll: true });
    details.firstChild.scrollIntoView({ block: "nearest" });
  }

  function close() {
    trail.length = 0;
    show();
  }

  // In the far side of the diagram, where it covers the fewest of the links that it lists.
  function showTip(part, event) {
    describe(tip, part);
    tip.hidden = false;
    const frame = svg.getBoundingClientRect();
    const onLeft = event.clientX > frame.left + frame.width / 2;
    const left = onLeft ? frame.left + 8 : frame.right - tip.offsetWidth - 8;
    const top = Math.min(event.clientY - tip.offsetHeight / 2, innerHeight - tip.offsetHeight - 8);
    tip.style.left = `${Math.max(left, 8)}px`;
    tip.style.top = `${Math.max(top, 8)}px`;
  }

  function hideTip() {
    tip.hidden = true;
    light(trail.at(-1));
  }

  // Up and down go along a column; left and right, to the nearest glyph of the next one.
  function neighbour(index, key) {
    const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[key];
    const { column } = network.glyphs[index];
    if (key === "ArrowUp" || key === "ArrowDown") {
      return network.glyphs[index + step]?.column === column ? shapes[index + step] : undefined;
    }
    const middle = (shape) => shape.y.baseVal.value + shape.height.baseVal.value / 2;
    const distance = (shape) => Math.abs(middle(shape) - middle(shapes[index]));
    const inColumn = shapes.filter((_, other) => network.glyphs[other].column === column + step);
    return inColumn.sort((one, other) => distance(one) - distance(other))[0];
  }

  // One glyph at a time takes the Tab key, so that a second press leaves the diagram.
  function makeTabStop(stop) {
    for (const shape of shapes) shape.setAttribute("tabindex", shape === stop ? 0 : -1);
  }

  svg.setAttribute("role", "group");
  shapes.forEach((shape, index) => {
    shape.setAttribute("role", "button");
    shape.setAttribute("aria-label", network.glyphs[index].title);
  });
  makeTabStop(shapes[0]);

  svg.addEventListener("pointerover", (event) => {
    const part = network.glyphs[event.target.dataset.unit];
    if (!part || event.pointerType !== "mouse") return hideTip();
    light(part);
    showTip(part, event);
  });
  svg.addEventListener("pointerleave", hideTip);
  addEventListener("scroll", () => tip.hidden || hideTip());
  svg.addEventListener("click", (event) => {
    const part = network.glyphs[event.target.dataset.unit];
    if (part) open(part, false);
    else close();
  });
  // These two listen outside the SVG: one that listens for focus becomes a stop of the Tab key itself.
  svg.parentNode.addEventListener("focusin", ({ target }) => {
    if (!shapes.includes(target)) return;
    makeTabStop(target);
    zoomer.reveal(target);
    light(network.glyphs[target.dataset.unit]);
  });
  svg.parentNode.addEventListener("focusout", () => light(trail.at(-1)));
  svg.addEventListener("keydown", (event) => {
    const index = Number(event.target.dataset.unit);
    const next = event.key.startsWith("Arrow") ? neighbour(index, event.key) : undefined;
    if (next) next.focus();
    else if (event.key === "Enter" || event.key === " ") open(network.glyphs[index], true);
    else return;
    event.preventDefault();
  });

  document.getElementById("explorer").addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !trail.length) return;
    const shape = light(trail.at(-1));
    close();
    shape.focus();
  });
  finder.addEventListener("input", close);
  finder.addEventListener("keydown", (event) => {
    const [best] = event.key === "Enter" && finder.value.trim() ? network.search(finder.value) : [];
    if (best) open(best, true);
  });
  back.addEventListener("click", () => {
    trail.pop();
    show();
    if (back.hidden) details.querySelector("button")?.focus({ preventScroll: true });
  });
  for (const button of document.querySelectorAll("[data-node]")) {
    button.addEventListener("click", () => {
      document.getElementById("explorer").scrollIntoView();
      open(network.search(button.dataset.node)[0], true);
    });
  }
  show();
})();
