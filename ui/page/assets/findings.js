// The findings that held in the chosen time, each with its gain and its command.

const EPISODES_SHOWN = 6;

function commandBox(command, key) {
  const code = el("code.mono", command);
  const copy = button("", key, async () => {
    // A browser may refuse the clipboard. The selection is then ready for Ctrl-C.
    getSelection().selectAllChildren(code);
    copy.textContent = await navigator.clipboard?.writeText(command).then(() => "Copied", () => null) ?? "Press Ctrl-C";
    setTimeout(() => (copy.textContent = "Copy"), 2000);
  }, "Copy");
  return el(".command", code, copy);
}

function gainBox(run, { gain }) {
  if (!gain) return el("");
  const of = run.isWhole ? "its CPU time" : "its whole run's CPU time";
  return el(".gain", el(".figure.bad", `~${percent(gain.value, 0)}`),
            el(".hint", `of ${of} to gain, estimated: ${percent(gain.low, 0)} to ${percent(gain.high, 0)}`));
}

function findingCard(run, finding) {
  const { rank, episodes } = finding;
  const episode = ({ start, end }, index) =>
    button(".chip", `episode${rank}.${index}`, () => run.chooseTime(start, end), run.span(start, end));
  return el("article.finding", el("span.rank", rank),
    el(".stack",
       el("p.strong", finding.text),
       el(".row", el("span.tag", finding.kind), el("span.tag", finding.needsRestart ? "needs a restart" : "no restart"),
          episodes.slice(0, EPISODES_SHOWN).map(episode),
          episodes.length > EPISODES_SHOWN && el("span.hint", `and ${episodes.length - EPISODES_SHOWN} more`)),
       finding.whyNoGain && el("p.faint", finding.whyNoGain),
       finding.advice && el("p", finding.advice),
       finding.command && commandBox(finding.command, `copy${rank}`),
       finding.evidence.length > 0 &&
         el("details", el("summary.hint", "Evidence"), el("ul", finding.evidence.map((text) => el("li", text))))),
    gainBox(run, finding));
}

function chosenFindings(run) {
  const overlaps = ({ start, end }) => Math.min(end, run.end) - Math.max(start, run.start) > 0.01;
  return run.findings.filter((finding) =>
    (run.isWhole || finding.episodes.length === 0 || finding.episodes.some(overlaps)) &&
    (run.subject === undefined || (finding.subject ?? run.subject) === run.subject));
}

function findingsSection(run) {
  const element = el(".stack");
  run.watch(() => {
    const shown = chosenFindings(run);
    const hidden = run.findings.length - shown.length;
    redraw(element, shown.map((finding) => findingCard(run, finding)),
           run.findings.length === 0 && el("p.faint", run.whyNoFindings),
           hidden > 0 && el("p.faint", `${counted(hidden, "finding")} outside the chosen time or process.`));
  });
  return element;
}
