// Does to the page what a reader would. page_test.cpp appends this and one call of report().

const all = (selector) => [...document.querySelectorAll(selector)];
const one = (selector) => document.querySelector(selector);
const texts = (selector) => all(selector).map((element) => element.textContent);
const rows = (section) =>
  all(`#${section} tbody tr`).map((row) => [...row.cells].map((cell) => cell.textContent).join("|"));
const withText = (selector, text) => all(selector).find((element) => element.textContent.includes(text));

function press(element, key, times = 1) {
  while (times-- > 0) element.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true }));
}

// Between two shares of the timeline's width.
function drag(from, to) {
  const brush = one(".brush");
  const { left, width } = brush.getBoundingClientRect();
  for (const [type, at] of [["pointerdown", from], ["pointermove", to], ["pointerup", to]])
    brush.dispatchEvent(new PointerEvent(type, { clientX: left + at * width, bubbles: true }));
}

function search(text) {
  one("#flame input").value = text;
  one("#flame input").dispatchEvent(new Event("input"));
}

function look() {
  return {
    scope: texts(".scope"),
    tiles: texts(".tile"),
    findings: texts(".finding"),
    flows: rows("nodes"),
    processes: rows("processes"),
    frames: texts(".frame"),
    objects: texts(".object"),
    lines: rows("lines"),
  };
}

// Leaves the outcome in the document, in a form that its markup does not alter.
function report(steps) {
  const seen = {};
  try {
    steps(seen);
  } catch (error) {
    seen.error = error.stack;
  }
  const hex = [...new TextEncoder().encode(JSON.stringify(seen))].map((byte) => byte.toString(16).padStart(2, "0"));
  document.body.replaceChildren(`SEEN:${hex.join("")}:END`);
}
