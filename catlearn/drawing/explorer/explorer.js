"use strict";
// An address is a list of steps, from the whole diagram inwards. Names only ever become text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const canvas = byId("canvas"), tip = byId("tip"), found = byId("found"), search = byId("search");
const MOST_FOUND = 100;
const earlier = [];
let here = null; // null is the first picture
let svg, box, drag;

function stepsTo(address) {
  const steps = [];
  let block = data.root;
  for (const k of address) {
    const step = block === null ? undefined : data.blocks[block].steps[k];
    if (!step) return null;
    steps.push(step);
    block = step.block;
  }
  return steps;
}

const pathOf = (steps) => steps.map((step) => step.name).join(".");

function button(text, action) {
  const made = document.createElement("button");
  made.textContent = text;
  made.onclick = action;
  return made;
}

function go(address, sought) {
  earlier.push(here);
  show(address, sought);
}

function back() {
  if (earlier.length) show(earlier.pop());
}

function show(address, sought) {
  here = address;
  const steps = stepsTo(address || []);
  const picture = address ? data.blocks[steps.length ? steps.at(-1).block : data.root] : data.first;
  tip.hidden = found.hidden = true;
  byId("back").disabled = !earlier.length;
  byId("trail").replaceChildren(
    button(data.name, () => go(null)),
    ...steps.map((step, k) => button(step.name, () => go(address.slice(0, k + 1)))),
  );
  if (!picture.svg) return canvas.replaceChildren(picture.refusal);
  svg = new DOMParser().parseFromString(picture.svg, "image/svg+xml").documentElement;
  canvas.replaceChildren(svg);
  svg.querySelectorAll(":scope > g").forEach((shape, k) => {
    const own = picture.addresses[k];
    if (own) enliven(shape, [...(address || []), ...own], address && own[0] === sought);
  });
  box = null;
  fit();
}

function enliven(shape, address, isSought) {
  // A frame round repeats, or a group, leads to the block that holds its members.
  const isGroup = address.at(-1) < 0;
  const target = isGroup ? address.slice(0, address.indexOf(-1) - 1) : address;
  const steps = stepsTo(target);
  if (!steps || data.root === null) return;
  shape.dataset.path = pathOf(steps);
  shape.classList.toggle("sought", Boolean(isSought));
  shape.onpointermove = (event) => {
    if (isGroup || drag) return;
    tip.textContent = [pathOf(steps), ...steps.at(-1).facts].join("\n");
    tip.hidden = false;
    tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 4), 0)}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  };
  shape.onpointerleave = () => (tip.hidden = true);
  if (isGroup || steps.at(-1).block !== null) {
    shape.classList.add("opens");
    shape.tabIndex = 0;
    shape.onclick = () => drag?.hasMoved || go(target);
    shape.onkeydown = onKey("Enter", () => go(target));
  }
}

function look(x, y, width, height) {
  box = { x, y, width, height };
  svg.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
}

function fit() {
  const [width, height] = ["width", "height"].map((side) => svg.getAttribute(side) * 0.75);
  const zoom = Math.min(canvas.clientWidth / (width + 16), canvas.clientHeight / (height + 16), 2.2) || 1;
  const [wide, high] = [canvas.clientWidth / zoom, canvas.clientHeight / zoom];
  look((width - wide) / 2, (height - high) / 2, wide, high);
}

function* matches(block, address, path, wanted) {
  for (const [k, step] of data.blocks[block].steps.entries()) {
    const own = path + step.name;
    const isMatch = `${own} ${step.facts[0] || ""}`.toLowerCase().includes(wanted);
    if (isMatch && step.facts.length) yield [own, address, k, step.block];
    else if (step.block !== null) yield* matches(step.block, [...address, k], `${own}.`, wanted);
  }
}

search.oninput = () => {
  const wanted = search.value.trim().toLowerCase();
  found.replaceChildren();
  found.hidden = !wanted;
  for (const [path, address, k, block] of wanted && data.root !== null ? matches(data.root, [], "", wanted) : []) {
    const item = found.appendChild(document.createElement("li"));
    item.append(button(path, () => (block === null ? go(address, k) : go([...address, k]))));
    if (found.children.length === MOST_FOUND) break;
  }
  if (!found.children.length) found.append("Nothing has that name.");
};
search.onkeydown = onKey("Enter", () => found.querySelector("button")?.click());

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  const by = Math.exp(event.deltaY / 500);
  look(at.x + (box.x - at.x) * by, at.y + (box.y - at.y) * by, box.width * by, box.height * by);
}, { passive: false });
canvas.onpointerdown = (event) => (drag = { x: event.clientX, y: event.clientY, from: box });
onpointermove = (event) => {
  if (!drag || !event.buttons) return;
  const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
  drag.hasMoved ||= Math.hypot(right, down) > 4;
  const { x, y, width, height } = drag.from, size = width / canvas.clientWidth;
  look(x - right * size, y - down * size, width, height);
};
onpointerup = () => setTimeout(() => (drag = null)); // after the click that ends a drag
onkeydown = onKey("Escape", () => (found.hidden ? back() : (found.hidden = true)));

// It returns nothing, since a handler that returns false would swallow the key.
function onKey(key, act) {
  return (event) => {
    if (event.key === key) act();
  };
}

onresize = byId("fit").onclick = fit;
byId("back").onclick = back;
show(null);
