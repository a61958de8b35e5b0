// The flame graph, outermost calls on top. A frame's shade is the share of it that is remote wait.

const FRAME_HEIGHT = 20, MOST_FRAMES = 2500, NARROWEST_FRAME = 0.0015;
const HEAT_STEPS = [0.02, 0.15, 0.35, 0.6];

// Frames {label, parent, depth, children, nodes, sums}, parents first. Processes of one name are one.
function framesOf(run) {
  const makeFrame = (label, parent) =>
    ({ label, parent, depth: parent ? parent.depth + 1 : 0, children: new Map(), nodes: [] });
  const frames = [makeFrame({ name: "all" })];
  const frameOfNode = new Map();
  for (const node of run.trees.calls) {
    const parent = frameOfNode.get(node.parent) ?? frames[0];
    const key = node.parent ? node.label : node.label.name;
    if (!parent.children.has(key)) {
      frames.push(makeFrame(node.parent ? node.label : { name: key }, parent));
      parent.children.set(key, frames.at(-1));
    }
    frameOfNode.set(node, parent.children.get(key));
    parent.children.get(key).nodes.push(node);
  }
  return frames;
}

class FlameGraph {
  constructor(run) {
    this.run = run;
    this.frames = framesOf(run);
    this.root = this.zoomed = this.current = this.frames[0];
    this.widthOf = run.measure.all;
    this.wanted = "";
    this.boxes = new Map();  // of the frames that are drawn
    this.canvas = el(".frames");
    this.status = el("p.hint.clip", { "aria-live": "polite" });
    this.matched = el("span.hint", { "aria-live": "polite" });
    const frameAt = (event) => event.target.frame;
    this.element = el(".flame", {
      tabindex: 0, role: "application", "aria-label": "Flame graph. Arrows move, Enter zooms, Backspace zooms out.",
      click: (event) => frameAt(event) && this.zoom(frameAt(event)),
      pointermove: (event) => (frameAt(event) ? showTip(event, this.describe(frameAt(event))) : hideTip()),
      pointerleave: hideTip,
      keydown: (event) => this.press(event),
    }, this.canvas);
    run.watch(() => this.sum());
  }

  sum() {
    for (const frame of this.frames) {
      frame.sums = new Sums();
      for (const node of frame.nodes) if (this.run.admits(node)) this.run.sumOf(node, frame.sums);
    }
    for (let index = this.frames.length - 1; index > 0; --index)
      this.frames[index].parent.sums.add(this.frames[index].sums);
    this.draw();
  }

  width(frame) { return this.widthOf(frame.sums); }

  isMatch(frame) {
    return this.wanted !== "" && frame !== this.root && frame.label.name.toLowerCase().includes(this.wanted);
  }

  zoom(frame) {
    this.zoomed = this.current = frame;
    this.draw();
  }

  search(text) {
    this.wanted = text.trim().toLowerCase();
    this.draw();
  }

  // Those wide enough to see, as {frame, left, width} in shares of the zoomed one, widest first.
  place() {
    const placed = [{ frame: this.zoomed, left: 0, width: 1 }];
    for (const { frame, left } of placed) {
      let next = left;
      for (const child of [...frame.children.values()].sort((a, b) => this.width(b) - this.width(a))) {
        const width = this.width(child) / this.width(this.zoomed);
        if (width < NARROWEST_FRAME) break;
        placed.push({ frame: child, left: next, width });
        next += width;
      }
    }
    return placed.sort((a, b) => b.width - a.width).slice(0, MOST_FRAMES);
  }

  draw() {
    const { measure } = this.run;
    while (this.zoomed.parent && this.width(this.zoomed) <= 0) this.zoomed = this.zoomed.parent;
    this.boxes.clear();
    if (this.width(this.root) <= 0) {
      this.canvas.style.height = "";
      this.status.textContent = this.matched.textContent = "";
      return redraw(this.canvas, el("p.faint", "There is nothing to draw in this time."));
    }
    const placed = this.place();
    for (let frame = this.zoomed.parent; frame; frame = frame.parent) placed.push({ frame, left: 0, width: 1 });
    for (const { frame, left, width } of placed) {
      const share = measure.costShare(frame.sums);
      const box = el(`.frame.heat${HEAT_STEPS.filter((step) => share >= step).length}`,
        { style: `left:${100 * left}%;width:${100 * width}%;top:${frame.depth * FRAME_HEIGHT}px` },
        width > 0.015 && frame.label.name);
      box.classList.toggle("outer", frame.depth < this.zoomed.depth);
      box.classList.toggle("match", this.isMatch(frame));
      this.boxes.set(frame, Object.assign(box, { frame, left }));
    }
    this.canvas.style.height = `${(Math.max(...placed.map(({ frame }) => frame.depth)) + 1) * FRAME_HEIGHT}px`;
    this.canvas.classList.toggle("searching", this.wanted !== "");
    redraw(this.canvas, [...this.boxes.values()]);
    this.matched.textContent = this.wanted && `${percent(this.matchedWidth() / this.width(this.root))} matches`;
    this.select(this.boxes.has(this.current) ? this.current : this.zoomed);
  }

  // A match inside a match counts once.
  matchedWidth() {
    let width = 0;
    for (const frame of this.frames) {
      const isInside = frame.parent?.isWithinMatch ?? false;
      frame.isWithinMatch = isInside || this.isMatch(frame);
      if (frame.isWithinMatch && !isInside) width += this.width(frame);
    }
    return width;
  }

  describe(frame) {
    return [el(".strong", frame.label.name), frame.label.detail && el(".faint", frame.label.detail),
            describe(this.run, frame.sums)];
  }

  select(frame) {
    this.boxes.get(this.current)?.classList.remove("current");
    this.current = frame;
    this.boxes.get(frame).classList.add("current");
    this.status.textContent = this.describe(frame).flat().filter(Boolean).map((part) => part.textContent).join("  ·  ");
  }

  press(event) {
    const { current } = this;
    const byPlace = (frames) =>
      frames.filter((frame) => this.boxes.has(frame)).sort((a, b) => this.boxes.get(a).left - this.boxes.get(b).left);
    const level = byPlace([...this.boxes.keys()].filter((frame) => frame.depth === current.depth));
    const moves = {
      ArrowUp: current.parent,
      ArrowDown: byPlace([...current.children.values()])[0],
      ArrowLeft: level[level.indexOf(current) - 1],
      ArrowRight: level[level.indexOf(current) + 1],
    };
    const zooms = { Enter: current, " ": current, Backspace: this.zoomed.parent ?? this.root, Escape: this.root };
    if (event.key in zooms) this.zoom(zooms[event.key]);
    else if (!(event.key in moves)) return;
    else if (this.boxes.has(moves[event.key])) this.select(moves[event.key]);
    event.preventDefault();
    this.boxes.get(this.current)?.scrollIntoView({ block: "nearest" });
  }
}

function flameSection(run) {
  if (run.trees.calls.length === 0) return null;
  const { measure } = run;
  const graph = new FlameGraph(run);
  const chooseWidth = (event) => {
    graph.widthOf = [measure.all, measure.cost][event.target.selectedIndex];
    graph.draw();
  };
  const step = (least, index) => el("span.legend", el(`i.swatch.heat${index}`), `${percent(least, 0)}+`);
  return el(".stack",
    el(".row.controls",
       el("input", { type: "search", placeholder: "Search functions ( / )", "aria-label": "Search functions",
                     input: (event) => graph.search(event.target.value) }),
       graph.matched,
       measure.hasCost && el("label.push.hint", "Width ",
         el("select", { change: chooseWidth }, el("option", measure.allName), el("option", measure.costName))),
       button("", "unzoom", () => graph.zoom(graph.root), "Zoom out")),
    graph.element, graph.status,
    el(".row", measure.hasCost && [el("span.legend", `${measure.costName}, of each frame:`), [0, ...HEAT_STEPS].map(step)],
       el("span.hint.push.controls", "Click or Enter zooms; the arrows move.")));
}
