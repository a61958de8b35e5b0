// Tracks over time for the machine, the findings and the costliest processes, under one brush.

const PROCESS_TRACKS = 5, EPISODE_TRACKS = 5;

function sumsByBin(run, nodes) {
  const sums = run.bins.map(() => new Sums());
  for (const { cells } of nodes)
    for (let at = 0; at < cells.length; at += CELL) sums[cells[at]].addCell(cells, at);
  return sums;
}

const peakOf = (run, sums) =>
  Math.max(...sums.map((sum, index) => run.measure.all(sum) / run.bins[index].seconds || 0));

// The parts stacked, as rates. `place` turns a time into percent of the width.
function plot(run, sums, peak, place) {
  // It comes down to the base line only at a gap, so that no seam shows between bins.
  const outline = (parts) => run.bins.flatMap((bin, index) => {
    const amount = parts.reduce((total, part) => total + part.of(sums[index]), 0);
    const top = (100 - ((100 * amount) / bin.seconds / peak || 0)).toFixed(2);
    const [left, right] = [place(bin.start), place(bin.end)];
    const touches = (end, start) => place(start) - place(end) < 0.1;
    return [...(touches(run.bins[index - 1]?.end, bin.start) ? [] : [[left, 100]]), [left, top], [right, top],
            ...(touches(bin.end, run.bins[index + 1]?.start) ? [] : [[right, 100]])];
  });
  const { parts } = run.measure;
  const layers = parts.map((part, index) => ({ part, points: outline(parts.slice(0, index + 1)) })).reverse();
  const solid = layers.filter(({ part }) => part.style !== "remote");
  const striped = layers.find(({ part }) => part.style === "remote");
  return el(".plot",
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
        solid.map(({ part, points }) => svg("polygon", { class: part.style, points: points.join(" ") }))),
    // Stripes in the stretched drawing would be stretched too.
    striped && el(".remote", { style: `clip-path:polygon(${striped.points.map(([x, y]) => `${x}% ${y}%`)})` }));
}

function axis(run, length, place) {
  const steps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
  const most = length > 86400 ? 5 : 9;
  const step = steps.find((seconds) => length / seconds <= most) ?? 86400 * Math.ceil(length / 86400 / most);
  const origin = run.unixStart === null ? 0 : run.unixStart + run.zones[0].offset;
  const ticks = [];
  for (let time = Math.ceil(origin / step) * step - origin; time < 0.91 * length; time += step)
    ticks.push(el("span.tick", { style: `left:${place(time)}%` }, run.clock(time)));
  return el(".track.axis", el(""), el(".plot", ticks));
}

function episodeTrack(run, finding, place) {
  const bar = ({ start, end }) =>
    el("i.episode", { style: `left:${place(start)}%;width:${place(end) - place(start)}%` });
  const subject = run.subjects.get(finding.subject)?.name;
  return el(".track.episodes",
            el(".clip", { title: finding.text }, el("span.rank", finding.rank), subject ? `${subject}: ` : "", finding.kind),
            el(".plot", finding.episodes.map(bar)));
}

// Dragging chooses whole bins. Each end is also a slider for the keyboard.
function brush(run, length, place, describeBin) {
  const count = run.bins.length;
  const binAt = (event) => {
    const box = element.getBoundingClientRect();
    const time = ((event.clientX - box.left) / box.width) * length;
    return Math.max(run.bins.findLastIndex((bin) => bin.start <= time), 0);
  };
  const handle = (end, label) => {
    const keydown = (event) => {
      const stride = Math.ceil(count / 10);
      const moves = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1,
                      PageDown: -stride, PageUp: stride, Home: -count, End: count };
      if (!(event.key in moves)) return;
      event.preventDefault();
      const [least, most] = end === "from" ? [0, run.to - 1] : [run.from + 1, count];
      run.choose({ [end]: Math.min(Math.max(run[end] + moves[event.key], least), most) });
    };
    return el(".handle", { role: "slider", tabindex: 0, "aria-label": label, "aria-valuemin": 0,
                           "aria-valuemax": count, keydown });
  };
  const handles = [handle("from", "Start of the range"), handle("to", "End of the range")];
  const shades = [el(".shade"), el(".shade")];
  let anchor = null, hasMoved = false;
  const element = el(".brush", {
    pointerdown(event) {
      if (event.button !== 0) return;
      anchor = event.target === handles[0] ? run.to - 1 : event.target === handles[1] ? run.from : binAt(event);
      hasMoved = handles.includes(event.target);
      if (event.isTrusted) element.setPointerCapture(event.pointerId);
    },
    pointermove(event) {
      const bin = binAt(event);
      if (anchor === null) return showTip(event, describeBin(bin));
      hideTip();
      hasMoved ||= bin !== anchor;
      if (hasMoved) run.choose({ from: Math.min(anchor, bin), to: Math.max(anchor, bin) + 1 });
    },
    // A click chooses one bin, or gives up a range.
    pointerup() {
      if (anchor !== null && !hasMoved)
        run.choose(run.isWhole ? { from: anchor, to: anchor + 1 } : { from: 0, to: count });
      anchor = null;
    },
    pointercancel() { anchor = null; },
    pointerleave: hideTip,
  }, shades, handles);
  run.watch(() => {
    element.classList.toggle("whole", run.isWhole);
    shades[0].style.cssText = `left:0;width:${place(run.start)}%`;
    shades[1].style.cssText = `right:0;left:${place(run.end)}%`;
    [[run.from, run.start], [run.to, run.end]].forEach(([bin, time], index) =>
      fill(handles[index], { style: `left:${place(time)}%`, "aria-valuenow": bin, "aria-valuetext": run.clock(time) }, []));
  });
  return element;
}

function timelineSection(run) {
  const length = run.bins.at(-1)?.end;
  if (run.bins.length < 2 || !(length > 0)) return el("p.faint", "This run is a single interval.");
  const place = (time) => +Math.min(Math.max((100 * time) / length, 0), 100).toFixed(3);
  const busiest = run.rowsOf("totals").slice(0, PROCESS_TRACKS)
    .map(({ node }) => ({ node, sums: sumsByBin(run, [node]) }));
  const processPeak = Math.max(...busiest.map(({ sums }) => peakOf(run, sums)));
  const tracks = el("");
  let drawnFor = null, shown = [];
  run.watch(() => {
    if (drawnFor === run.subject) return;
    drawnFor = run.subject;
    shown = sumsByBin(run, run.trees.totals.filter((node) => run.admits(node)));
    const peak = peakOf(run, shown);
    const scale = run.unit === "s" ? `${peak.toFixed(1)} CPUs` : `${whole(peak)} ${run.unit} a second`;
    const title = run.subject === undefined ? "All processes" : run.subjectName(run.subject);
    redraw(tracks, axis(run, length, place),
      el(".track.main", el("", el(".strong.clip", title), el(".hint", `up to ${scale}`)), plot(run, shown, peak, place)),
      run.findings.filter((finding) => finding.episodes.length > 0).slice(0, EPISODE_TRACKS)
        .map((finding) => episodeTrack(run, finding, place)),
      busiest.length > 1 && busiest.map(({ node, sums }) =>
        el(".track", subjectButton(run, node.subject, ".plain.clip"), plot(run, sums, processPeak, place))));
  });
  const describeBin = (bin) =>
    [el(".strong", run.span(run.bins[bin].start, run.bins[bin].end)), describe(run, shown[bin])];
  // A step of a long run may reach across a gap, and must not be drawn over it.
  const gaps = el(".gaps", run.gaps.map(({ start, end }) =>
    el(".gap.hint.clip", { style: `left:${place(start)}%;width:${place(end) - place(start)}%` }, "not recorded")));
  return el(".stack", el(".timeline", tracks, gaps, brush(run, length, place, describeBin)),
    el(".row", legend(run),
       el("span.hint.push.controls", "Drag to narrow the page, or Tab to an end and use the arrows.")));
}
