// A band for each node, with its CPUs on the left and its memory on the right, and the accesses
// between them. GPUs hang on their node's right.

const BOX = { width: 150, height: 46, cpuLeft: 66, memoryLeft: 470, gpuLeft: 668, pitch: 54 };
const DRAWN_FLOWS = 48, LABELLED_FLOWS = 8, WIDEST_FLOW = 34;

// {cpu, memory, sums} for each pair of nodes, and for remote and local apart.
function chosenFlows(run) {
  const flows = new Map();
  for (const { node, sums } of run.rowsOf("flows")) {
    const pair = node.parent ?? node;
    if (!flows.has(pair)) flows.set(pair, { cpu: pair.label.cpuNode, memory: pair.label.memoryNode, sums: new Sums() });
    flows.get(pair).sums.add(sums);
  }
  const rows = [...flows.values()].map((flow) => ({ ...flow, amount: flow.sums.local + flow.sums.remote }));
  const total = rows.reduce((sum, flow) => sum + flow.amount, 0);
  return rows.map((flow) => ({ ...flow, share: flow.amount / total, isRemote: flow.sums.remote > flow.sums.local }))
    .sort((a, b) => b.share - a.share);
}

function box(left, middle, title, detail, tip) {
  const fitted = (text) => (text.length > 24 ? `${text.slice(0, 23)}…` : text);
  return svg("g", {}, svg("title", {}, tip ?? `${title}: ${detail}`),
    svg("rect", { class: "box", x: left, y: middle - BOX.height / 2, width: BOX.width, height: BOX.height, rx: 6 }),
    svg("text", { class: "strong", x: left + 10, y: middle - 3 }, fitted(title)),
    svg("text", { class: "faint", x: left + 10, y: middle + 13 }, fitted(detail)));
}

// Gives each node and GPU its place, from the top down.
function layBands(run) {
  const homeless = run.gpus.filter((gpu) => !run.nodes.some((node) => node.id === gpu.node));
  const bands = run.nodes.map((node) => ({ node, gpus: run.gpus.filter((gpu) => gpu.node === node.id) }));
  if (homeless.length > 0) bands.push({ gpus: homeless });
  let top = 0;
  for (const band of bands) {
    const height = Math.max(band.gpus.length, 1) * BOX.pitch + (bands.length <= 4 ? 16 : 0);
    Object.assign(band, { top, height, middle: top + height / 2 });
    band.gpus = band.gpus.map((gpu, index) =>
      ({ ...gpu, middle: band.middle + (index - (band.gpus.length - 1) / 2) * BOX.pitch }));
    top += height + 6;
  }
  return { bands, height: top };
}

function drawBand({ node, gpus, top, height, middle }, width) {
  const wire = (gpu) => `M${BOX.memoryLeft + BOX.width},${middle} L${BOX.gpuLeft},${gpu.middle}`;
  return [
    svg("rect", { class: "band", x: 0, y: top, width, height, rx: 8 }),
    svg("text", { class: "strong", x: 10, y: middle + 4 }, `node ${node?.id ?? "?"}`),
    node?.cpus && box(BOX.cpuLeft, middle, `${/^\d+$/.test(node.cpus) ? "CPU" : "CPUs"} ${node.cpus}`, node.cpuDetail),
    node?.memory && box(BOX.memoryLeft, middle, node.memory, node.memoryDetail),
    gpus.map((gpu) => [node && svg("path", { class: "wire", d: wire(gpu) }),
                       box(BOX.gpuLeft, gpu.middle, gpu.name, gpu.detail, gpu.text)]),
  ];
}

function drawPeerLinks(gpus) {
  const right = BOX.gpuLeft + BOX.width;
  const link = (gpu, peer) => {
    const bulge = right + 10 + Math.min((peer.middle - gpu.middle) / 12, 30);
    const d = `M${right},${gpu.middle} C${bulge},${gpu.middle} ${bulge},${peer.middle} ${right},${peer.middle}`;
    return svg("path", { class: "wire", d }, svg("title", {}, "xGMI"));
  };
  return gpus.map((gpu) =>
    gpus.filter((peer) => peer.middle > gpu.middle && gpu.peers.includes(peer.id)).map((peer) => link(gpu, peer)));
}

// Flows share the side of a box in the order of their other ends, so that they cross only once.
function drawFlows(run, flows, bands) {
  const middleOf = (id) => bands.find((band) => band.node && band.node.id === id)?.middle;
  const drawn = flows.filter((flow) => middleOf(flow.cpu) && middleOf(flow.memory)).slice(0, DRAWN_FLOWS)
    .map((flow) => ({ ...flow }));
  const load = (end, id) => drawn.reduce((sum, flow) => sum + (flow[end] === id ? flow.share : 0), 0);
  const scale = WIDEST_FLOW / Math.max(...drawn.flatMap((flow) => [load("cpu", flow.cpu), load("memory", flow.memory)]));
  const height = (flow, end, other) => {
    const above = drawn.filter((next) => next[end] === flow[end] && next[other] < flow[other]);
    const offset = above.reduce((sum, next) => sum + next.share, flow.share / 2) - load(end, flow[end]) / 2;
    return middleOf(flow[end]) + offset * scale;
  };
  const [left, right] = [BOX.cpuLeft + BOX.width, BOX.memoryLeft];
  const centre = (left + right) / 2;
  const ends = drawn.map((flow) => ({ flow, from: height(flow, "cpu", "memory"), to: height(flow, "memory", "cpu") }));
  const path = ({ flow, from, to }) => svg("path", {
    class: flow.isRemote ? "remote" : "local",
    "stroke-width": Math.max(flow.share * scale, 1),
    d: `M${left},${from} C${centre},${from} ${centre},${to} ${right},${to}`,
    pointermove: (event) =>
      showTip(event, el(".strong", `CPUs of node ${flow.cpu} to memory of node ${flow.memory}`), describe(run, flow.sums)),
    pointerleave: hideTip,
  });
  // A remote flow is labelled a third of the way along, clear of the one that crosses it.
  const label = ({ flow, from, to }) => svg("text", {
    class: "share", "text-anchor": "middle",
    x: left + (right - left) * (flow.isRemote ? 0.37 : 0.8),
    y: 4 + (flow.isRemote ? from + 0.26 * (to - from) : from + 0.93 * (to - from)),
  }, percent(flow.share, 0));
  return [ends.filter(({ flow }) => !flow.isRemote).map(path), ends.filter(({ flow }) => flow.isRemote).map(path),
          ends.slice(0, LABELLED_FLOWS).filter(({ flow }) => flow.share >= 0.01).map(label)];
}

function nodesSection(run) {
  if (run.nodes.length + run.gpus.length === 0) return null;
  const { bands, height } = layBands(run);
  const width = run.gpus.length > 0 ? BOX.gpuLeft + BOX.width + 42 : BOX.memoryLeft + BOX.width + 12;
  const flowLayer = svg("g", {});
  const diagram = svg("svg", { class: "diagram", viewBox: `0 0 ${width} ${height}`, role: "img",
                               "aria-label": "The nodes and their traffic; the table has the figures" },
    bands.map((band) => drawBand(band, width)), drawPeerLinks(bands.flatMap((band) => band.gpus)), flowLayer);
  const nodeIndex = (id) => run.nodes.findIndex((node) => node.id === id);
  const column = (heading, key, format, style) =>
    ({ heading, key, style, content: (flow) => (key(flow) ?? null) === null ? ABSENT : format(key(flow)) });
  const table = makeTable([
    column("CPUs of", (flow) => flow.cpu, (id) => `node ${id}`, "text"),
    column("Memory of", (flow) => flow.memory, (id) => `node ${id}`, "text"),
    column("", (flow) => flow.isRemote, (isRemote) => el(isRemote ? "span.bad" : "span.good", isRemote ? "remote" : "local"), "text"),
    column("Distance", (flow) => run.nodes[nodeIndex(flow.cpu)]?.distances[nodeIndex(flow.memory)], String),
    column("Share", (flow) => flow.share, percent),
  ], "No sample went to memory in this time.");
  run.watch(() => {
    const flows = chosenFlows(run);
    redraw(flowLayer, drawFlows(run, flows, bands));
    table.show(flows);
  });
  return el(".halves", diagram, el(".stack", table.element,
    el("p.hint", "Shares are of all that went to memory; cached data is left out. Remote flows are dashed.",
       run.gpus.length > 0 && " A GPU's own traffic is not sampled: thin lines show how it is attached.")));
}
