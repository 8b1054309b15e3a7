import { searchTest, selected } from "../common/address.js";
import { box, element, hint, meter, panel, span } from "../common/dom.js";
import { baseName, count, share, sumOf } from "../common/format.js";
import { sourceListing } from "../common/listing.js";
import { link } from "../common/shell.js";
import { table } from "../common/table.js";
import { currentRoutine, placeLink, routineLink } from "./links.js";
import { PART, currentMetric, mainMetricsOf } from "./metric.js";

/** @import { Gloss } from "../common/listing.js" */
/** @import { Column } from "../common/table.js" */
/** @import { Instruction, Line, Run, SourceFile } from "./model.js" */

/** How many lines and branch outcomes there are, and how many ran. @param {SourceFile[]} files */
export function coverageOf(files) {
  const lines = files.flatMap((file) => [...file.lines.values()]);
  const branches = lines.flatMap((line) => line.branches);
  return {
    lines: sumOf(lines, ({ hits }) => Number(hits !== null)),
    linesRun: sumOf(lines, ({ hits }) => Number(Boolean(hits))),
    outcomes: 2 * branches.length,
    outcomesSeen: sumOf(branches, ({ taken, notTaken }) => Math.sign(taken) + Math.sign(notTaken)),
  };
}

/** @param {Run} run @param {Instruction[]} instructions @param {Line} [within] */
function instructionTable(run, instructions, within) {
  /** @param {Instruction} row */
  const remark = ({ address, line }) => {
    const branch = line?.branches.find((each) => each.address === address);
    return branch && span("faint", `  taken ${count(branch.taken)}, not ${count(branch.notTaken)}`);
  };
  /** @type {Column<Instruction>[]} */
  const figures = mainMetricsOf(run).map(({ name, part, show }) => ({
    title: name === "instructions" ? "runs" : name,
    cell: (row) => show(row.cost[part]),
  }));
  return table(
    [
      ...figures,
      { title: "address", kind: "code faint", cell: (row) => row.address },
      { title: "instruction", kind: "code", cell: (row) => [row.text, remark(row)] },
      { title: "in", kind: "code", cell: (row) => routineLink(row.routine, "functions") },
      { title: "", kind: "code", cell: ({ line }) => line && line !== within && placeLink(line) },
    ],
    instructions,
  );
}

/** @param {Line} line @returns {Gloss["coverage"]} */
function lineCoverage({ hits, branches }) {
  if (hits === null) return undefined;
  if (hits === 0) return "never";
  return branches.every(({ taken, notTaken }) => taken && notTaken) ? "ran" : "partly";
}

/** @param {Run} run @param {SourceFile} file @param {number} current line */
function filePanel(run, file, current) {
  const { part, show, name } = currentMetric(run);
  const lines = [...file.lines.values()];
  const hottest = lines.reduce((most, line) => Math.max(most, line.self[part]), 1);
  /** @param {Line} line @returns {[number, Gloss]} */
  const gloss = (line) => [
    line.number,
    {
      figures: [
        line.self[part] ? show(line.self[part]) : "",
        line.total[part] ? show(line.total[part]) : "",
        line.hits === null ? "" : count(line.hits),
      ],
      heat: line.self[part] / hottest,
      coverage: lineCoverage(line),
      contents: line.instructions.length
        ? () => [instructionTable(run, line.instructions, line)]
        : undefined,
    },
  ];
  const covered = coverageOf([file]);
  return panel(
    element("code", {}, file.path),
    hint(
      part !== PART.calls && `Self and total are ${name}. `,
      covered.lines > 0 && `${count(covered.linesRun)} of ${count(covered.lines)} lines ran. `,
      !file.text && "The file's text is not in this report; --source-dir tells where it is. ",
      covered.lines > 0 &&
        span(
          "legend",
          span("ran", "●"),
          " ran ",
          span("partly", "◐"),
          " a branch went one way, or was not reached ",
          span("never", "○"),
          run.data.region ? " did not run in the region" : " never ran",
        ),
    ),
    sourceListing(
      ["self", "total", ...(covered.lines ? ["hits"] : [])],
      new Map(lines.map(gloss)),
      file.text,
      current,
    ),
  );
}

/** The costliest first. @param {Run} run */
function fileRows(run) {
  const { part } = currentMetric(run);
  const rows = run.files.map((file) => ({
    file,
    cost: sumOf(file.lines.values(), (line) => line.self[part]),
  }));
  return rows.sort((a, b) => b.cost - a.cost);
}

/** @param {Run} run @param {ReturnType<typeof fileRows>} rows @param {SourceFile | undefined} current */
function fileList(run, rows, current) {
  const { whole } = currentMetric(run);
  const matches = searchTest();
  /** @param {SourceFile} file */
  const fileLink = ({ path }) => {
    const made = link({ file: path, line: null }, baseName(path));
    made.title = made.dataset.key = path;
    return made;
  };
  /** @param {SourceFile} file */
  const covered = (file) => {
    const { lines, linesRun } = coverageOf([file]);
    return lines > 0 && `${linesRun}/${lines}`;
  };
  const list = table(
    [
      { title: "File", kind: "name", cell: ({ file }) => fileLink(file) },
      { title: "Self", cell: ({ cost }) => meter(cost, whole, share(cost, whole)) },
      { title: "Lines", cell: ({ file }) => covered(file) },
    ],
    rows.filter(({ file }) => matches(file.path) || file.text?.some((line) => matches(line))),
    { current: rows.find(({ file }) => file === current) },
  );
  return panel("Files", list);
}

/** @param {Run} run */
export function sourceView(run) {
  const routine = currentRoutine(run);
  const rows = fileRows(run);
  const named = run.files.find(({ path }) => path === selected("file"));
  const file = named ?? (routine ? routine.place?.file : rows[0]?.file);
  let content = panel(
    "Source",
    hint("There are no source lines. They need the program's ELF file, built with -g."),
  );
  const line = Number(selected("line") ?? (named ? 0 : routine?.place?.number));
  if (file) {
    content = filePanel(run, file, line);
    content.dataset.file = file.path;
  } else if (routine) {
    content = panel(element("code", {}, routine.name), instructionTable(run, routine.instructions));
  }
  return [
    rows.length
      ? box("with-list", element("aside", {}, fileList(run, rows, file)), content)
      : content,
  ];
}
