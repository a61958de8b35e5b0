// The data that was used in the chosen time, with where its pages lie and who placed them.

const FIRST_OBJECTS = 5;

// One cell for each 64th, with its node's symbol. Cells that are used from afar stand out.
function strip(title, line) {
  const cell = (symbol, tone) => {
    const node = parseInt(symbol, 36);
    if (Number.isNaN(node)) return el("b", symbol === "." ? "·" : symbol);
    return el(tone === "bad" ? "b.bad" : "b.held", { style: `--hue:${(210 + node * 67) % 360}` }, symbol);
  };
  const text = line.map(([symbols]) => symbols).join("");
  return el(".strip.mono", { role: "img", "aria-label": `${title} ${text}` }, el("span.label", title),
            line.map(([symbols, tone]) => [...symbols].map((symbol) => cell(symbol, tone))));
}

function objectCard(run, { node, sums }, most) {
  const { measure } = run;
  const { name, story } = node.label;
  const pagesOn = story?.pagesOn.findLast(({ time }) => time < run.end);
  return el(".object",
    el(".row", el("span.strong", name), el("span.faint", [story?.facts, run.subjectName(node.subject)].filter(Boolean).join(", in ")),
       el("span.push", measure.hasCost && `${measure.costName} ${costText(run, sums)}`),
       run.hasRemote && el("span.faint", `${run.shareText(sums)} remote`), meter(run, sums, most)),
    pagesOn && strip("pages on", [[pagesOn.symbols]]),
    story?.usedFrom.length > 0 && strip("used from", story.usedFrom),
    story?.lines.map((line) => el("p.story.mono", spans(line))));
}

function objectsSection(run) {
  if (run.trees.objects.length === 0) return null;
  const list = el(".stack");
  let limit = FIRST_OBJECTS;
  const draw = () => {
    const rows = run.rowsOf("objects");
    const most = rows.reduce((largest, row) => Math.max(largest, run.measure.all(row.sums)), 0);
    const showMore = () => {
      limit += 4 * FIRST_OBJECTS;
      draw();
    };
    redraw(list, rows.slice(0, limit).map((row) => objectCard(run, row, most)),
           rows.length === 0 && el("p.faint", "No sample had a data address in this time."),
           rows.length > limit && button(".plain.hint", "more", showMore, `Show more of the ${whole(rows.length)} objects`));
  };
  run.watch(draw);
  return el(".stack", list,
    el("p.hint", "A strip has the node of each 64th of an object: * is several, and underlined is used from afar. ",
       "Pages are as last seen by the end of the chosen time; their users and chains are of the whole run."));
}
