// Elements and figures as text. Names reach the page only as text nodes, never as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// el("p.hint", {title: "why"}, "text"): the attributes may be left out, and functions listen.
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length > 0) element.className = classes.join(" ").trim();
  return fill(element, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// `key` names a control that keeps the focus when its section is drawn again.
function button(classes, key, click, ...children) {
  return el(`button${classes}`, { type: "button", "data-key": key, click }, children);
}

function redraw(container, ...children) {
  const key = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren();
  fill(container, {}, children);
  if (key) container.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

// A line of one of the monitor's views: [text, tone] for each span.
const spans = (line) => line.map(([text, tone]) => el(`span.${tone}`, text));

function showTip(event, ...content) {
  const tip = document.getElementById("tip");
  redraw(tip, content);
  tip.hidden = false;
  const [x, y] = [event.clientX + 14, event.clientY + 18];
  tip.style.left = `${Math.max(0, Math.min(x, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + tip.offsetHeight > innerHeight ? y - tip.offsetHeight - 30 : y}px`;
}

function hideTip() {
  document.getElementById("tip").hidden = true;
}

const ABSENT = "–";
// toLocaleString would load the locale's data, which takes a tenth of the time to open.
const whole = (count) => String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
const counted = (count, noun) =>
  `${whole(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
const percent = (share, digits = 1) =>
  Number.isFinite(share) ? `${(100 * share).toFixed(digits)}%` : ABSENT;

function duration(seconds) {
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
