// Puts the sections together: one column for a report, and two for a diff.

function summarySection(run) {
  const { measure } = run;
  const tiles = el(".tiles");
  const tile = (title, figure, detail) => el(".tile", el("h3", title), el(".figure", figure), el(".hint", detail));
  run.watch(() => {
    const { total } = run;
    const share = run.hasRemote ? total.remoteShare : null;
    const whyNoShare = run.hasRemote ? "nothing was measured" : "there is only one node";
    redraw(tiles,
      measure.hasCost && tile(measure.costName, costText(run, total),
        total.judged > 0 ? `${percent(measure.costShare(total))} of ${measure.format(measure.all(total))} sampled` : "nothing was measured"),
      tile("Remote share", percent(share?.value), share ? `±${(100 * share.error).toFixed(1)}, of what went to memory` : whyNoShare),
      tile("Findings", chosenFindings(run).length, run.isWhole ? "in the whole run" : "in the chosen time"),
      run.hasSamples && tile("Samples", whole(total.samples), `in ${duration(run.end - run.start)}`));
  });
  return el(".stack",
    el("", el("h1", run.host || run.file || "numatop"),
       el("p.faint", [run.host && run.file, run.kernel && `Linux ${run.kernel}`, run.date].filter(Boolean).map((text) => `${text}  ·  `),
          spans(run.measurement))),
    run.caveats.map((text) => el("p.note", text)), tiles);
}

// What the page is narrowed to. It stays in sight.
function scopeBar(run) {
  const element = el(".row.scope");
  const chip = (key, text, choice) =>
    fill(button(".chip.clip", key, () => run.choose(choice), `${text}  ✕`), { title: "Show all again (Esc)" }, []);
  run.watch(() => {
    const time = `${run.span(run.start, run.end)}, ${duration(run.end - run.start)}`;
    redraw(element, el("span.strong", run.side ?? "Showing"),
      run.isWhole ? el("span.faint", `the whole run, ${time}`) : chip("time", time, { from: 0, to: run.bins.length }),
      run.subject !== undefined && chip("subject", run.subjectName(run.subject), { subject: undefined }));
  });
  return element;
}

function changesSection({ headline, findings, tables }) {
  const tones = { gone: "good", remains: "faint", new: "bad", squeezed: "bad", unjudged: "faint" };
  return el(".stack", el("p.strong", headline),
    findings.map(({ state, text }) => el("p", el(`span.tag.${tones[state]}`, state), " ", text)),
    tables.slice(0, 1).map(viewTable),
    tables.length > 1 && el("details", el("summary", "By function and memory area"), el(".stack", tables.slice(1).map(viewTable))));
}

const SECTIONS = [
  ["timeline", "Timeline", timelineSection],
  ["findings", "Findings", findingsSection],
  ["nodes", "Nodes", nodesSection],
  ["processes", "Processes", processesSection],
  ["flame", "Flame graph", flameSection],
  ["objects", "Objects", objectsSection],
  ["fields", "Fields", fieldsSection],
  ["lines", "Source lines", linesSection],
  ["method", "How it was measured", (run) => el(".stack", run.views.map(viewTable))],
];

function addSection(id, title, content) {
  document.getElementById("sections").append(el("section", { id }, el("h2", title), content));
  document.getElementById("contents").append(el("a", { href: `#${id}` }, title));
}

function setUpTheme() {
  const control = document.getElementById("theme");
  const show = (isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    control.textContent = isDark ? "Light" : "Dark";
  };
  const preference = matchMedia("(prefers-color-scheme: dark)");
  show(preference.matches);
  preference.addEventListener("change", () => show(preference.matches));
  control.addEventListener("click", () => show(document.documentElement.dataset.theme !== "dark"));
}

function setUpKeys(runs) {
  document.getElementById("print").addEventListener("click", () => print());
  addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.target.matches?.("input, select")) return;
    if (event.key === "Escape")
      for (const run of runs) run.choose({ from: 0, to: run.bins.length, subject: undefined });
    if (event.key !== "/") return;
    event.preventDefault();
    document.querySelector("#flame input")?.focus();
  });
}

function main() {
  const data = JSON.parse(document.getElementById("data").textContent);
  const runs = data.runs.map((run, index) => new Run(run, data.changes && ["Before", "After"][index]));
  const columns = (parts) => el(".columns", parts.map((part, index) =>
    el("", runs[index].side && el("p.side", runs[index].side), part ?? el("p.faint", "This run has none."))));
  document.title = ["numatop", ...runs.map((run) => `${run.host || run.file} ${run.date}`.trim())].join(" – ");
  document.body.classList.toggle("diff", runs.length > 1);
  setUpTheme();
  setUpKeys(runs);
  document.getElementById("scopes").append(...runs.map(scopeBar));
  document.getElementById("sections").append(el("section", { id: "summary" }, columns(runs.map(summarySection))));
  if (data.changes) addSection("changes", "Changes", changesSection(data.changes));
  for (const [id, title, draw] of SECTIONS) {
    const parts = runs.map(draw);
    if (parts.some(Boolean)) addSection(id, title, columns(parts));
  }
}

main();
