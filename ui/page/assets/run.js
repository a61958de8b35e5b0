// One run's sums over time, and the part of them that the reader has chosen.

// A cell is its bin, and then the amounts in the order of kAmounts, in time_tree.h.
const CELL = 10;

class Sums {
  samples = 0; judged = 0; weight = 0; local = 0; remote = 0; squares = 0; wait = 0; remoteWait = 0; cpu = 0;

  add(other) {
    this.samples += other.samples;
    this.judged += other.judged;
    this.weight += other.weight;
    this.local += other.local;
    this.remote += other.remote;
    this.squares += other.squares;
    this.wait += other.wait;
    this.remoteWait += other.remoteWait;
    this.cpu += other.cpu;
    return this;
  }

  addCell(cells, at) {
    this.samples += cells[at + 1];
    this.judged += cells[at + 2];
    this.weight += cells[at + 3];
    this.local += cells[at + 4];
    this.remote += cells[at + 5];
    this.squares += cells[at + 6];
    this.wait += cells[at + 7];
    this.remoteWait += cells[at + 8];
    this.cpu += cells[at + 9];
  }

  // With its 95% error, as Counts::remote_share() has it. A test holds the two together.
  get remoteShare() {
    const total = this.local + this.remote;
    if (total <= 0 || this.squares <= 0) return null;
    const [z, n, value] = [1.959964, total ** 2 / this.squares, this.remote / total];
    const shrink = 1 + z ** 2 / n;
    const centre = (value + z ** 2 / (2 * n)) / shrink;
    const arm = (z * Math.sqrt((value * (1 - value)) / n + z ** 2 / (4 * n ** 2))) / shrink;
    return { value, error: arm + Math.abs(centre - value) };
  }
}

// ";bin,amount,..." for each cell, as one array. There are hundreds of thousands, so no string or
// object is made for any.
function readCells(text, start, scales) {
  const [COMMA, SEMICOLON, ZERO] = [44, 59, 48];
  let count = 0;
  for (let at = start; at < text.length; ++at) count += text.charCodeAt(at) === SEMICOLON;
  const cells = new Float64Array(count * CELL);
  for (let at = start, cell = -CELL, place = 0; at < text.length; ++place) {
    if (text.charCodeAt(at++) === SEMICOLON) { cell += CELL; place = 0; }
    const first = at;
    let value = 0;
    for (let code; at < text.length && (code = text.charCodeAt(at)) !== COMMA && code !== SEMICOLON; ++at)
      value = code >= ZERO && code <= ZERO + 9 ? 10 * value + code - ZERO : NaN;
    cells[cell + place] = scales[place] * (Number.isNaN(value) ? Number(text.slice(first, at)) : value);
  }
  return cells;
}

// Nodes, parents first: {parent, label, subject, cells}.
function readTree({ labels, nodes: encoded }, units) {
  const [nodes, scales] = [[], Float64Array.of(1, ...units)];
  for (const text of encoded === "" ? [] : encoded.split("|")) {
    const [head] = text.split(";", 1);
    const [parentIndex, labelIndex] = head.split(",").map(Number);
    const [parent, label] = [nodes[parentIndex], labels[labelIndex]];
    nodes.push({ parent, label, subject: label.subject ?? parent?.subject, cells: readCells(text, head.length, scales) });
  }
  return nodes;
}

class Run {
  constructor(data, side) {
    Object.assign(this, data);
    this.side = side;  // "Before" or "After" in a diff
    this.trees = Object.fromEntries(
      Object.entries(data.trees).map(([name, tree]) => [name, readTree(tree, data.units)]));
    this.subjects = new Map(this.trees.totals.map((node) => [node.subject, node.label]));
    this.from = 0;
    this.to = this.bins.length;
    this.subject = undefined;
    this.listeners = [];
    this.measure = measureOf(data);
  }

  // Calls `draw` now, and whenever the choice changes.
  watch(draw) {
    this.listeners.push(draw);
    draw();
  }

  choose(choice) {
    if (Object.entries(choice).every(([name, value]) => this[name] === value)) return;
    Object.assign(this, choice);
    for (const listener of this.listeners) listener();
  }

  // The bins that hold most of their time between these two, in seconds from the start.
  chooseTime(start, end) {
    const middles = this.bins.map((bin) => (bin.start + bin.end) / 2);
    const from = Math.min(middles.filter((middle) => middle < start).length, middles.length - 1);
    this.choose({ from, to: Math.max(middles.filter((middle) => middle <= end).length, from + 1) });
  }

  toggleSubject(subject) {
    this.choose({ subject: this.subject === subject ? undefined : subject });
  }

  get isWhole() { return this.from === 0 && this.to === this.bins.length; }
  get start() { return this.bins[this.from]?.start ?? 0; }
  get end() { return this.bins[this.to - 1]?.end ?? 0; }

  admits(node) { return this.subject === undefined || node.subject === this.subject; }

  // Of the node itself, in the chosen time.
  sumOf(node, sums = new Sums()) {
    const { cells } = node;
    for (let at = 0; at < cells.length; at += CELL)
      if (cells[at] >= this.from && cells[at] < this.to) sums.addCell(cells, at);
    return sums;
  }

  // {node, sums} for what the choice leaves of a tree, costliest first.
  rowsOf(tree, admits = (node) => this.admits(node)) {
    const rows = this.trees[tree].filter(admits).map((node) => ({ node, sums: this.sumOf(node) }));
    return this.ranked(rows.filter(({ sums }) => sums.samples > 0 || sums.cpu > 0));
  }

  ranked(rows) {
    // As in the monitor, a cost that rests on fewer than five samples does not count.
    const cost = (sums) =>
      (this.measure.cost(sums) * sums.samples >= 4.5 * sums.weight ? this.measure.cost(sums) : 0);
    return rows.sort((a, b) => cost(b.sums) - cost(a.sums) || b.sums.weight - a.sums.weight || b.sums.cpu - a.sums.cpu);
  }

  get total() {
    return this.rowsOf("totals").reduce((total, row) => total.add(row.sums), new Sums());
  }

  subjectName(subject) {
    const label = this.subjects.get(subject);
    return label ? label.name + (label.detail ? ` (${label.detail})` : "") : "[other]";
  }

  // In the time zone in which the page was made, as the text report has it.
  clock(seconds, withDate = this.bins.at(-1)?.end > 86400) {
    if (this.unixStart === null) return `+${+seconds.toFixed(1)} s`;
    const { offset } = this.zones.findLast(({ start }) => start <= seconds) ?? this.zones[0];
    const text = new Date(Math.round(this.unixStart + offset + seconds) * 1000).toISOString();
    return withDate ? `${text.slice(0, 10)} ${text.slice(11, 19)}` : text.slice(11, 19);
  }

  span(start, end) { return `${this.clock(start)} to ${this.clock(end)}`; }

  shareText(sums) {
    const share = this.hasRemote ? sums.remoteShare : null;
    return share ? `${percent(share.value)} ±${(100 * share.error).toFixed(1)}` : ABSENT;
  }
}

// What a run is drawn and ranked by. `parts` divide `all` into three; `cost` is the worst that was
// measured.
function measureOf({ hasWait, hasRemote, hasAddresses, hasSamples, hasCpuTime, unit }) {
  const all = hasSamples ? (sums) => sums.weight : (sums) => sums.cpu;
  const isTime = unit === "s";
  const measure = {
    all,
    allName: isTime && hasCpuTime ? "CPU time" : `Sampled ${isTime ? "time" : unit}`,
    format: isTime ? (amount) => `${amount.toFixed(amount < 100 ? 2 : 0)} s` : whole,
  };
  const [remote, local] = hasWait
    ? [{ name: "Remote wait", of: (sums) => sums.remoteWait },
       { name: hasRemote ? "Other memory wait" : "Memory wait", of: (sums) => sums.wait - sums.remoteWait }]
    : [{ name: "On remote memory", of: (sums) => sums.remote },
       { name: hasRemote ? "On local memory" : "On memory", of: (sums) => sums.local }];
  const parts = hasAddresses ? [{ ...remote, style: "remote" }, { ...local, style: "local" }] : [];
  if (!hasRemote) parts.shift();
  const rest = (sums) => parts.reduce((left, part) => left - part.of(sums), all(sums));
  return {
    ...measure,
    parts: [...parts, { name: parts.length > 0 ? "The rest" : measure.allName, of: rest, style: "rest" }],
    hasCost: parts.length > 0,
    costName: parts[0]?.name ?? measure.allName,
    cost: parts[0]?.of ?? all,
    costShare: (sums) => (parts[0]?.of(sums) ?? 0) / (hasWait ? sums.judged : all(sums)),
  };
}

// Where no sample told where its data was, the cost is unknown and not 0.
const costText = ({ measure }, sums) =>
  measure.hasCost && sums.judged === 0 ? ABSENT : measure.format(measure.cost(sums));

function describe(run, sums) {
  const { measure } = run;
  return [
    el("", `${measure.allName}: ${measure.format(measure.all(sums))}, ${counted(sums.samples, "sample")}`),
    measure.hasCost &&
      el("", `${measure.costName}: ${costText(run, sums)}`,
         sums.judged > 0 && `, ${percent(measure.costShare(sums))} of that`),
    run.hasRemote && run.hasAddresses && el("", `Remote share: ${run.shareText(sums)}`),
  ];
}
