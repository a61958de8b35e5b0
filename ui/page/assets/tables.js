// Sortable tables: the monitor's own views, and the rows that follow the chosen time.

const FIRST_ROWS = 10, MORE_ROWS = 50;

// Yields the element, and show(rows). A column is {heading, style, content(row), key(row)}.
function makeTable(columns, ifEmpty, firstRows = FIRST_ROWS) {
  const element = el(".scroll");
  let [rows, limit, sorted, isUpward] = [[], firstRows, null, false];

  const heading = (column, index) => {
    const sort = () => {
      isUpward = sorted === column ? !isUpward : column.style?.includes("text");
      sorted = column;
      draw();
    };
    const order = sorted !== column ? undefined : isUpward ? "ascending" : "descending";
    return el(`th.${column.style ?? ""}`, { scope: "col", "aria-sort": order },
              column.key ? button(".plain", `sort${index}`, sort, column.heading) : column.heading);
  };
  const compare = (left, right) => {
    const [a, b] = [sorted.key(left) ?? -Infinity, sorted.key(right) ?? -Infinity];
    return (a < b ? -1 : a > b ? 1 : 0) * (isUpward ? 1 : -1);
  };
  const line = (row) => el("tr", columns.map((column) => el(`td.${column.style ?? ""}`, column.content(row))));
  const showMore = () => {
    limit += MORE_ROWS;
    draw();
  };
  function draw() {
    if (rows.length === 0) return redraw(element, el("p.faint", ifEmpty));
    const shown = (sorted ? [...rows].sort(compare) : rows).slice(0, limit);
    redraw(element,
           el("table", el("thead", el("tr", columns.map(heading))), el("tbody", shown.map(line))),
           rows.length > limit && button(".plain.hint", "more", showMore, `Show more of the ${whole(rows.length)} rows`));
  }
  return { element, show(next) { rows = next; draw(); } };
}

// A view of the monitor. Each cell is [spans, number].
function viewTable(view) {
  const columns = view.columns.map(({ heading, style }, index) => ({
    heading,
    style,
    content: (row) => spans(row[index][0]),
    key: view.keepsOrder ? null : (row) => row[index][1] ?? row[index][0][0]?.[0],
  }));
  // A terminal has the long names last, for want of room.
  if (!view.keepsOrder && columns.at(-1)?.style === "text.wide") columns.unshift(columns.pop());
  const table = makeTable(columns, view.ifEmpty, view.keepsOrder ? Infinity : FIRST_ROWS);
  table.show(view.rows);
  return el(".stack", el("h3", view.title), view.notes.map((note) => el("p", spans(note))), table.element,
            view.rowsLeftOut > 0 && el("p.hint", `${counted(view.rowsLeftOut, "more row")} are left out.`));
}

// The parts of `sums`, as a bar that is full at `most`.
function meter(run, sums, most) {
  const piece = (part) => el(`i.${part.style}`, { style: `width:${(100 * Math.max(part.of(sums), 0)) / most}%` });
  return el(".meter", { "aria-hidden": true }, run.measure.parts.map(piece));
}

function legend(run) {
  return run.measure.parts.map((part) => el("span.legend", el(`i.swatch.${part.style}`), part.name));
}

// A table of a tree's rows, which follows the choice. `names` are its leading columns.
function sumsTable(run, names, rowsOf, ifEmpty) {
  const { measure } = run;
  let most = 0;
  const figure = (heading, content, key) =>
    ({ heading, content: (row) => content(row.sums), key: (row) => key(row.sums) });
  const table = makeTable([
    ...names,
    measure.hasCost && figure(measure.costName, (sums) => costText(run, sums), measure.cost),
    figure(measure.allName, (sums) => measure.format(measure.all(sums)), measure.all),
    { heading: "", style: "snug", content: (row) => meter(run, row.sums, most) },
    run.hasRemote && run.hasAddresses &&
      figure("Remote share", (sums) => run.shareText(sums), (sums) => sums.remoteShare?.value),
    run.hasSamples && figure("Samples", (sums) => whole(sums.samples), (sums) => sums.samples),
  ].filter(Boolean), ifEmpty);
  run.watch(() => {
    const rows = rowsOf();
    most = rows.reduce((largest, row) => Math.max(largest, measure.all(row.sums)), 0);
    table.show(rows);
  });
  return table.element;
}

const nameColumn = (heading, nameOf, style = "text.wide") =>
  ({ heading, style, content: (row) => nameOf(row.node), key: (row) => nameOf(row.node) });
const subjectColumn = (run) => nameColumn("Process", (node) => run.subjectName(node.subject));

function subjectButton(run, subject, classes) {
  const control = button(classes, `subject${subject}`, () => run.toggleSubject(subject), run.subjectName(subject));
  return fill(control, { "aria-pressed": run.subject === subject, title: "Narrow the page to it" }, []);
}

function processesSection(run) {
  const name = { ...subjectColumn(run), content: (row) => subjectButton(run, row.node.subject, ".plain.strong") };
  return sumsTable(run, [name], () => run.rowsOf("totals"), "No process ran in this time.");
}

function linesSection(run) {
  if (run.trees.lines.length === 0) return null;
  const names = [nameColumn("Line", (node) => node.label.detail || "no line known", "text.wide.mono"),
                 nameColumn("Function", (node) => node.label.name), subjectColumn(run)];
  return sumsTable(run, names, () => run.rowsOf("lines"), "Nothing was sampled in this time.");
}

function fieldsSection(run) {
  if (run.trees.fields.length === 0) return null;
  const names = [nameColumn("Field", (node) => node.label.name, "text.wide.mono"),
                 nameColumn("Offset", (node) => node.label.detail, ""), subjectColumn(run)];
  return sumsTable(run, names, () => run.rowsOf("fields"), "No field was sampled in this time.");
}
