// Turns each still picture of a trace on the page into a player. Players share no state.
for (const root of document.querySelectorAll(".catlearn-trace")) {
  const source = root.querySelector('script[type="application/json"]');
  if (!source || root.started) continue;
  root.started = true;

  const { pictures, moments, boxes, theme } = JSON.parse(source.textContent);
  const last = moments.length - 1;
  let frame = 0, gradients = false, timer = null;

  const add = (parent, tag, name, css) => {
    const element = parent.appendChild(document.createElement(tag));
    element.className = name;
    element.style.cssText = css;
    return element;
  };
  const mathematics = "font:15px/1.45 'STIX Two Math','Cambria Math','Times New Roman',serif;";
  root.classList.toggle("catlearn-light", Boolean(root.querySelector(".catlearn-light")));
  root.replaceChildren(source, ...root.querySelectorAll("style"));
  root.tabIndex = 0;
  root.style.cssText = `position:relative;display:inline-block;box-sizing:border-box;padding:10px;
    min-width:min(100%,36em);max-width:100%;border-radius:6px;overflow-wrap:anywhere;
    background:${theme.paper};color:${theme.ink}`;
  const controls = add(root, "div", "controls", "display:flex;flex-wrap:wrap;gap:5px");
  const caption = add(root, "div", "caption", "font-weight:600;margin-top:8px");
  const screen = add(root, "div", "screen", "overflow-x:auto;margin:8px 0");
  const legend = add(root, "div", "key", `display:flex;flex-wrap:wrap;gap:2px 16px;font-size:13px;
    width:0;min-width:100%`); // it takes the player's width, and adds nothing to it
  const working = add(root, "div", "working", `${mathematics}min-height:4.4em;margin-top:8px`);
  const tip = add(root, "div", "tip", `${mathematics}display:none;position:absolute;z-index:9;
    padding:5px 9px;pointer-events:none;background:${theme.frame};border-radius:4px;
    border:1px solid ${theme.faint}`);
  caption.setAttribute("aria-live", "polite");

  // The key to the colours. It returns the element that holds the words.
  const explain = (words, css) => {
    const entry = add(legend, "span", "", "display:flex;align-items:center;gap:6px");
    add(entry, "span", "swatch", `width:20px;flex:none;${css}`);
    return Object.assign(add(entry, "span", "", ""), { textContent: words });
  };
  const line = (colour, width) => `border-top:${width}px solid ${colour}`;
  explain("value, going forward", line(theme.ink, 2));
  if (pictures[0].includes("data-parameter")) explain("parameter", line(theme.parameter, 2));
  const backwardWords = explain("", line(theme.backward, 2));
  explain("thick: happening now", line(theme.faint, 4));
  for (const [words, fill] of [["box that learns", theme.learned], ["box without parameters", theme.box]]) {
    const css = `height:11px;background:${fill};border:1px solid ${theme.ink};border-radius:3px`;
    if (new RegExp(`class="box"[^>]*><[^>]*fill="${fill}"`).test(pictures[0])) explain(words, css);
  }

  const buttonHeight = matchMedia("(pointer: coarse)").matches ? "40px" : "0";
  const button = (name, hint, action) => {
    const element = add(controls, "button", name.toLowerCase(), `font:inherit;padding:2px 10px;
      cursor:pointer;color:inherit;background:${theme.frame};border:1px solid ${theme.faint};
      border-radius:4px;min-height:${buttonHeight}`);
    element.textContent = name;
    element.title = hint;
    element.addEventListener("click", (event) => {
      action();
      if (event.detail) root.focus({ preventScroll: true }); // or Space would press it again
    });
    return element;
  };
  const pause = () => { clearInterval(timer); timer = null; };
  const go = (to) => { pause(); frame = Math.max(0, Math.min(last, to)); show(); };
  const play = () => {
    if (timer) return go(frame);
    if (frame === last) frame = 0;
    timer = setInterval(() => { if (++frame === last) pause(); show(); }, 1100);
    show();
  };
  const flip = () => { gradients = !gradients && pictures.length > 1; show(); };
  const keys = {
    Home: () => go(0), End: () => go(last), ArrowLeft: () => go(frame - 1),
    ArrowRight: () => go(frame + 1), " ": play, g: flip, G: flip,
  };
  button("Start", "Home", keys.Home);
  button("Back", "Left arrow", keys.ArrowLeft);
  button("Next", "Right arrow", keys.ArrowRight);
  button("End", "End", keys.End);
  const playButton = button("Play", "Space", play);
  const modeButton = pictures.length > 1 ? button("Mode", "G", flip) : null;
  // JupyterLab takes keys on their way down, so ours are taken sooner. It keeps all the others.
  window.addEventListener("keydown", (event) => {
    const pressesButton = event.key === " " && event.target !== root;
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (!root.contains(event.target) || !keys[event.key] || pressesButton || modified) return;
    event.preventDefault();
    event.stopPropagation();
    keys[event.key]();
  }, true);

  const back = (box) => (gradients && box.gradients.length ? box.gradients : box.requests);
  const carries = (moment, { dataset }) =>
    moment.wires.includes(dataset.wire) && moment.backward === ("backward" in dataset);

  // On a narrow screen the picture scrolls, and keeps what is happening in sight.
  const follow = (element) => {
    if (!element) return;
    const own = element.getBoundingClientRect(), room = screen.getBoundingClientRect();
    screen.scrollLeft += (own.left + own.right - room.left - room.right) / 2;
  };

  const show = () => {
    const now = moments[frame], past = moments.slice(0, frame + 1), box = boxes[now.step];
    screen.innerHTML = pictures[Number(gradients)];
    screen.firstElementChild.style.maxWidth = "none";
    for (const note of screen.querySelectorAll(".note")) {
      if (!past.some((moment) => carries(moment, note))) note.remove();
    }
    for (const wire of screen.querySelectorAll(".wire")) {
      if (carries(now, wire)) wire.setAttribute("stroke-width", theme.weight);
    }
    const shape = screen.querySelector(`[data-step="${now.step}"] > :first-child`);
    shape?.setAttribute("stroke", now.backward ? theme.backward : theme.parameter);
    shape?.setAttribute("stroke-width", theme.weight);
    follow(shape ?? [...screen.querySelectorAll(".note")].findLast((note) => carries(now, note)));
    tip.style.display = "none";
    backwardWords.textContent = `${gradients ? "gradient" : "request"}, coming back`;
    caption.textContent = `${frame + 1} of ${last + 1}. ${now.caption}`;
    working.innerHTML = box ? (now.backward ? back(box) : box.forward).join("<br>") : "";
    playButton.textContent = timer ? "Pause" : "Play";
    if (modeButton) modeButton.textContent = gradients ? "Show requests" : "Show gradients";
  };

  screen.addEventListener("mouseleave", () => { tip.style.display = "none"; });
  const showTip = (event) => {
    const shape = event.target.closest("[data-step]"), box = boxes[shape?.dataset.step];
    tip.style.display = box ? "block" : "none";
    if (!box) return;
    tip.innerHTML = [...box.forward, ...back(box)].join("<br>");
    tip.style.left = "0";
    const under = shape.getBoundingClientRect(), within = root.getBoundingClientRect();
    const left = Math.min(under.left - within.left, within.width - tip.offsetWidth - 1);
    tip.style.left = `${Math.max(0, left)}px`;
    tip.style.top = `${under.bottom - within.top + 18}px`;
  };
  screen.addEventListener("mouseover", showTip);
  screen.addEventListener("click", showTip); // a finger does not hover
  show();
  // On a page of its own, the keys work without a click first.
  if (root.matches("body > :only-child")) root.focus({ preventScroll: true });
}
