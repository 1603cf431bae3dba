"use strict";
// A *node* is one box or block of the diagram. A *place* is what the page shows: the node that it
// is `inside` (null for the first picture) and perhaps a `sought` node, which is marked.
// Names only ever become text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(document.querySelector('script[type="application/json"]').textContent);
const [canvas, facts, found, hits, search] = ["canvas", "facts", "found", "hits", "search"].map(byId);
const MOST_HITS = 50;
const [LEAST_ZOOM, READABLE_ZOOM, FIT_ZOOM, MOST_ZOOM] = [0.02, 1.2, 2.2, 12]; // pixels to a point
const HELP = "Click or tap a block to go in. Tab and Enter do the same, and Esc comes back.";

// The diagram

const root = { path: "", name: data.name, block: data.root ?? null, parent: null };

function childrenOf(parent) {
  if (parent.block === null) return [];
  const prefix = parent === root ? "" : `${parent.path}.`;
  parent.children ??= data.blocks[parent.block].steps.map((step) => (
    { ...step, parent, path: prefix + step.name }
  ));
  return parent.children;
}

// Returns the node at `path` within `outer`, if there is one. A name may hold dots itself.
function locate(path, outer = root) {
  const pending = [[outer, path]];
  for (const [parent, rest] of pending) {
    for (const node of childrenOf(parent)) {
      if (node.name === rest) return node;
      if (rest.startsWith(`${node.name}.`)) pending.push([node, rest.slice(node.name.length + 1)]);
    }
  }
}

const firstPicture = data.first ?? data.pictures[data.blocks[data.root].picture];
const pictureOf = (inside) => (inside ? data.pictures[data.blocks[inside.block].picture] : firstPicture);
const nodesOf = (shape, inside) => shape.paths.map((path) => locate(path, inside ?? root)).filter(Boolean);
const placeInside = (node) => ({ inside: node === root && !data.first ? null : node });
const placeAround = (node) => ({ ...placeInside(node.parent), sought: node });

// The picture

let place = { inside: null }, svg = null, shapes = [];

function make(tag, text, onclick = null) {
  return Object.assign(document.createElement(tag), { textContent: text, onclick });
}

// Shows a place, in the view that is `remembered` for it or else the one in which it was left.
function show(next, remembered) {
  const left = place.inside, picture = pictureOf(next.inside);
  views.set(left, view);
  if (!next.sought) remembered ??= views.get(next.inside);
  place = next;
  found.hidden = true;
  showTrail();
  svg = picture.svg ? new DOMParser().parseFromString(picture.svg, "image/svg+xml").documentElement : null;
  svg?.setAttribute("role", "group"); // an image would hide its boxes from a screen reader
  canvas.replaceChildren(svg ?? make("p", picture.refusal));
  for (const id of ["smaller", "larger", "fit", "save"]) byId(id).disabled = !svg;
  shapes = [...canvas.querySelectorAll("svg > g")]
    .map((element, k) => ({ ...picture.shapes[k], element, nodes: nodesOf(picture.shapes[k], place.inside) }))
    .filter((shape) => shape.nodes.length);
  shapes.forEach(enliven);

  const marked = shapeOf(place.sought);
  marked?.element.classList.add("sought");
  fit();
  // A page that has just opened in a notebook must not take the keys from the cell.
  if (document.hasFocus()) ((marked ?? shapeOf(left))?.element ?? canvas).focus({ preventScroll: true });
  if (remembered && !remembered.isWhole) look(remembered);
  if (marked && !remembered) reveal(marked.element, READABLE_ZOOM);
  describePlace();
}

const shapeOf = (node) => shapes.findLast((shape) => shape.nodes.includes(node)); // frames come first

function showTrail() {
  const crumbs = [];
  for (let node = place.inside; node?.parent; node = node.parent) {
    crumbs.unshift(make("button", node.name, () => go({ inside: node })));
  }
  byId("trail").replaceChildren(make("button", data.title, () => go({ inside: null })), ...crumbs);
  byId("trail").scrollLeft = crumbs.length ? byId("trail").scrollWidth : 0;
  byId("back").disabled = !journal.depth && !place.inside && !place.sought;
}

function enliven(shape) {
  const { element, nodes, isGroup } = shape;
  const node = nodes.includes(place.sought) ? place.sought : nodes[0];
  const opens = isGroup || node.block !== null;
  const tell = () => (isGroup && node !== place.sought ? describeGroup(shape) : describe(node, shape));
  const act = () => {
    if (isGroup) list(nodes.map(memberHit), `${shape.label || "This"} stands for:`);
    else if (opens) go({ inside: node });
    else element.focus({ preventScroll: true });
    if (isGroup) hits.querySelector("button").focus();
  };
  if (!isGroup) element.dataset.path = node.path;
  element.classList.toggle("opens", opens);
  element.tabIndex = 0;
  element.setAttribute("role", opens ? "button" : "img");
  element.setAttribute("aria-label", isGroup ? shape.label : node.path);
  element.onpointerenter = tell;
  element.onpointerleave = (event) => {
    if (event.pointerType === "mouse") describePlace();
  };
  element.onclick = () => {
    if (!hasDragged) act();
  };
  element.onkeydown = (event) => obey(event, { Enter: act, " ": act });
  element.onfocus = () => {
    tell();
    if (element.matches(":focus-visible")) reveal(element, 0);
  };
}

function describe(node, shape) {
  const lines = [[node.path, node.kind].filter(Boolean).join(": "), node.facts.join(" \u00b7 ")];
  if (!shape && node === place.sought) lines.push("This picture leaves it out.");
  else if (shape?.isGroup) lines.push(`It is drawn as part of ${shape.label || "the marked box"}.`);
  else if (shape?.nodes.length > 1) {
    lines.push(`It is one of ${shape.nodes.length} repeats, drawn once as ${shape.nodes[0].name}.`);
  }
  facts.textContent = lines.join("\n");
}

function describeGroup(shape) {
  facts.textContent = `${shape.label}\nIt stands for ${shape.nodes.length} boxes. Open it for a list.`;
}

function describePlace() {
  if (place.sought) describe(place.sought, shapeOf(place.sought));
  else if (place.inside?.parent) describe(place.inside);
  else facts.textContent = `${data.title}\n${shapes.some((x) => x.element.matches(".opens")) ? HELP : ""}`;
}

function save() {
  if (!svg) return;
  const link = make("a", "");
  link.download = `${place.inside?.path || data.name}.svg`;
  link.href = URL.createObjectURL(new Blob([pictureOf(place.inside).svg], { type: "image/svg+xml" }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// The view: the point of the picture that is in the middle, and the zoom

let view = null;
const views = new Map(); // the last view of each picture that was left

function look(next) {
  if (!svg) return;
  view = next;
  const [width, height] = [canvas.clientWidth / view.zoom, canvas.clientHeight / view.zoom];
  svg.setAttribute("viewBox", `${view.x - width / 2} ${view.y - height / 2} ${width} ${height}`);
  rememberSoon();
}

function wholeView() {
  if (!svg) return null;
  const [width, height] = ["width", "height"].map((side) => svg.getAttribute(side) * 0.75);
  const zoom = Math.min(canvas.clientWidth / (width + 16), canvas.clientHeight / (height + 16), FIT_ZOOM);
  return { x: width / 2, y: height / 2, zoom: zoom || 1, isWhole: true };
}

const fit = () => look(wholeView());

function pan(right, down) {
  if (svg) look({ x: view.x + right / view.zoom, y: view.y + down / view.zoom, zoom: view.zoom });
}

// Zooms by a factor, about a point of the window or else about the middle.
function magnify(factor, about) {
  if (!svg) return;
  const { left, top, width, height } = canvas.getBoundingClientRect();
  const [right, down] = about ? [about.x - left - width / 2, about.y - top - height / 2] : [0, 0];
  const zoom = Math.min(Math.max(view.zoom * factor, Math.min(LEAST_ZOOM, view.zoom)), MOST_ZOOM);
  const shift = 1 / view.zoom - 1 / zoom;
  look({ x: view.x + right * shift, y: view.y + down * shift, zoom });
}

// Brings a shape to the middle, if it is out of sight or the zoom is below `least`.
function reveal(element, least) {
  const own = element.getBoundingClientRect(), room = canvas.getBoundingClientRect();
  const isSeen = own.left >= room.left && own.right <= room.right && own.top >= room.top && own.bottom <= room.bottom;
  if (isSeen && view.zoom >= least) return;
  const { x, y, width, height } = element.getBBox();
  look({ x: x + width / 2, y: y + height / 2, zoom: Math.max(view.zoom, least) });
}

const pointers = new Map(); // where each finger or button that is down was last seen
let hasDragged = false;

function grip() {
  const [one, other = one] = pointers.values();
  return { x: (one.x + other.x) / 2, y: (one.y + other.y) / 2, span: Math.hypot(one.x - other.x, one.y - other.y) };
}

canvas.onpointerdown = (event) => {
  if (event.isPrimary) pointers.clear();
  if (!event.button) pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
  hasDragged = pointers.size > 1;
  found.hidden = true;
};
onpointermove = (event) => {
  const last = pointers.get(event.pointerId), now = { x: event.clientX, y: event.clientY };
  if (!last || !event.buttons) return;
  hasDragged ||= Math.hypot(now.x - last.x, now.y - last.y) > (event.pointerType === "mouse" ? 4 : 10);
  if (!hasDragged) return;
  const before = grip();
  pointers.set(event.pointerId, now);
  const after = grip();
  pan(before.x - after.x, before.y - after.y);
  if (before.span && after.span) magnify(after.span / before.span, after);
};
onpointerup = onpointercancel = (event) => void pointers.delete(event.pointerId);
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  magnify(Math.exp(-event.deltaY / 500), { x: event.clientX, y: event.clientY });
}, { passive: false });
onresize = () => (view?.isWhole ? fit() : look(view));

// The address and the history

function hashOf({ inside, sought }) {
  const fields = new URLSearchParams();
  if (inside) fields.set("in", inside.path);
  if (sought) fields.set("box", sought.path);
  return `#${fields}`;
}

function placeAt(hash) {
  const fields = new URLSearchParams(hash.slice(1));
  const named = (key) => (fields.has(key) ? locate(fields.get(key)) : undefined);
  const inside = fields.get("in") === "" ? root : named("in");
  return { inside: inside && inside.block !== null ? inside : null, sought: named("box") };
}

// A page of its own uses the browser's history. In a notebook that is the notebook's, so the page
// keeps a list. Each entry has the `view`, and its `depth`: how many entries came before it.
const browserJournal = {
  get depth() { return history.state?.depth ?? 0; },
  note(view) { history.replaceState({ depth: this.depth, view }, ""); },
  add(next) { history.pushState({ depth: this.depth + 1 }, "", hashOf(next)); },
  back() { history.back(); },
};
const ownJournal = {
  earlier: [],
  get depth() { return this.earlier.length; },
  note() {},
  add() { this.earlier.push([place, view]); },
  back() { show(...this.earlier.pop()); },
};
const journal = location.protocol === "about:" ? ownJournal : browserJournal;
let timer;

function remember() {
  clearTimeout(timer);
  journal.note(view);
}

// Browsers limit how often the history may change.
function rememberSoon() {
  clearTimeout(timer);
  timer = setTimeout(remember, 150);
}

function go(next) {
  remember();
  if (hashOf(next) !== hashOf(place)) journal.add(next);
  show(next);
}

// Where a link led straight here, there is nothing to go back to, so the way is outwards.
function back() {
  remember();
  if (journal.depth) return journal.back();
  const outer = place.sought ? place.inside : place.inside?.parent;
  const next = outer ? placeInside(outer) : { inside: null };
  if (journal === browserJournal) history.replaceState(null, "", hashOf(next));
  show(next);
}

function followAddress() {
  const next = placeAt(location.hash), fields = new URLSearchParams(location.hash.slice(1));
  show(next, history.state?.view);
  const lost = (!next.inside && fields.get("in")) || (!next.sought && fields.get("box"));
  if (lost) facts.textContent = `${data.title}\nThe address names ${lost}, which is not here.`;
}

// Search

let index = null;

// Returns an entry for each node, with the words that are written on it and the place that shows it.
function buildIndex() {
  const entries = new Map(), pending = [root];
  for (const parent of pending) {
    for (const node of childrenOf(parent)) {
      entries.set(node, { node, words: [node.kind], place: placeAround(node) });
      if (node.block !== null) pending.push(node);
    }
    for (const shape of parent.block === null ? [] : pictureOf(parent).shapes) {
      if (!shape.isGroup) entries.get(nodesOf(shape, parent)[0])?.words.push(shape.label);
    }
  }
  // The first picture may call things by other names, and those are found there.
  const renamed = (data.first?.shapes ?? []).flatMap((shape) => {
    const [node] = nodesOf(shape, null);
    if (!node || entries.get(node).words.includes(shape.label)) return [];
    return [{ node, words: [shape.label], place: { inside: null, sought: node }, isLabel: true }];
  });
  return [...renamed, ...entries.values()];
}

// Whether `wanted` is in `text` and ends after `start`. A number must end where the word does, so
// that conv2 is not found in Conv2d, nor layers.1 in layers.12.
function holds(text, wanted, start = 0) {
  let at = Math.max(start - wanted.length + 1, 0) - 1;
  while ((at = text.indexOf(wanted, at + 1)) >= 0) {
    if (!/\d$/.test(wanted) || !/[a-z\d]/.test(text[at + wanted.length] ?? "")) return true;
  }
  return false;
}

// Returns how well an entry matches, where 0 is best, or -1 if it does not.
function rankOf({ node, words, isLabel }, typed) {
  const wanted = typed.toLowerCase(), path = isLabel ? "" : node.path.toLowerCase();
  const written = words.map((word) => word.toLowerCase());
  return [
    !isLabel && node.path === typed,
    path === wanted,
    path.endsWith(`.${wanted}`),
    written.includes(wanted),
    holds(path, wanted, path.length - node.name.length),
    written.some((word) => holds(word, wanted)),
  ].indexOf(true);
}

function find() {
  const typed = search.value.trim();
  if (!typed) return void (found.hidden = true);
  index ??= buildIndex();
  const ranked = index.map((entry) => [rankOf(entry, typed), entry]).filter(([rank]) => rank >= 0);
  const best = new Map();
  for (const [, entry] of ranked.sort(([one], [other]) => one - other)) {
    if (!best.has(entry.node)) best.set(entry.node, entry);
  }
  const count = best.size === 1 ? "1 match" : `${best.size.toLocaleString("en")} matches`;
  const cut = `The first ${MOST_HITS} of ${count}. Type more of the path to see others.`;
  const summary = !best.size ? "Nothing has that name." : best.size > MOST_HITS ? cut : count;
  list([...best.values()].slice(0, MOST_HITS), summary);
}

function memberHit(node) {
  return { node, words: [node.kind], place: node.block === null ? placeAround(node) : { inside: node } };
}

function list(entries, summary) {
  byId("summary").textContent = summary;
  hits.replaceChildren(...entries.map(({ node, words, place: next }) => {
    const item = make("li", ""), button = make("button", node.path, () => go(next));
    button.append(make("span", ` ${words.find((word) => word && word !== node.name) ?? ""}`));
    item.append(button);
    return item;
  }));
  found.hidden = false;
  found.scrollTop = 0;
}

function moveInList(step) {
  if (found.hidden) find();
  const stops = [search, ...(found.hidden ? [] : hits.querySelectorAll("button"))];
  stops[stops.indexOf(document.activeElement) + step]?.focus();
}

// Keys and buttons

// Runs the action for a key, if there is one. Every other key is left to the browser.
function obey(event, actions) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (!Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  event.stopPropagation();
  actions[event.key]();
}

const [larger, smaller] = [() => magnify(1.4), () => magnify(1 / 1.4)];

search.disabled = root.block === null; // an equation, say, has no paths
search.oninput = search.onclick = find;
byId("finder").onkeydown = (event) => {
  event.stopPropagation(); // what is typed here is no command
  obey(event, {
    ArrowDown: () => moveInList(1),
    ArrowUp: () => moveInList(-1),
    Escape: () => {
      found.hidden = true;
      canvas.focus();
    },
  });
};
search.onkeydown = (event) => obey(event, {
  Enter: () => {
    find();
    if (!found.hidden) hits.querySelector("button")?.click();
  },
});
onkeydown = (event) => obey(event, {
  ArrowLeft: () => pan(-60, 0), ArrowRight: () => pan(60, 0),
  ArrowUp: () => pan(0, -60), ArrowDown: () => pan(0, 60),
  "+": larger, "=": larger, "-": smaller, 0: fit, s: save, S: save,
  "/": () => {
    search.focus();
    search.select();
  },
  Escape: () => (found.hidden ? byId("back").click() : (found.hidden = true)),
});
for (const [id, action] of Object.entries({ back, smaller, larger, fit, save })) byId(id).onclick = action;

if (journal === ownJournal) {
  show(place);
} else {
  onpopstate = followAddress;
  addEventListener("beforeunload", remember);
  followAddress();
}
