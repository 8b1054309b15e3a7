import { searchWords, selected } from "../common/address.js";
import { box, element, hint, meter, panel, span } from "../common/dom.js";
import { count, share } from "../common/format.js";
import { sourceListing } from "../common/listing.js";
import { link } from "../common/shell.js";
import { table } from "../common/table.js";
import { growthOf, showGrowth } from "./changes.js";
import { matchBar, sourceMatches } from "./find.js";
import { currentRoutine, placeLink, routineLink } from "./links.js";
import { PART, currentMetric, mainMetricsOf } from "./metric.js";

/** @import { Gloss } from "../common/listing.js" */
/** @import { Column } from "../common/table.js" */
/** @import { Instruction, Line, Run, SourceFile } from "./model.js" */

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
      { title: "in", kind: "code", cell: (row) => routineLink(row.routine, { view: "functions" }) },
      { title: "", kind: "code", cell: ({ line }) => line && line !== within && placeLink(line) },
    ],
    instructions,
  );
}

/** @param {Line} line */
function unreachedBranches({ branches }) {
  return branches.filter(({ taken, notTaken }) => !taken && !notTaken);
}

/** @param {Run} run @param {Line} line @returns {Pick<Gloss, "coverage" | "remark">} */
export function lineCoverage(run, line) {
  if (line.hits === null) return {};
  if (line.hits < 0) return { coverage: "partly", remark: "its condition may always have failed" };
  if (line.hits === 0) {
    return {
      coverage: "never",
      remark: run.data.region ? "did not run in the region" : "never ran",
    };
  }
  const remarks = [
    unreachedBranches(line).length > 0 && "a branch was not reached",
    line.branches.some(({ taken, notTaken }) => !taken !== !notTaken) &&
      "a branch went only one way",
  ].filter(Boolean);
  return remarks.length ? { coverage: "partly", remark: remarks.join("; ") } : { coverage: "ran" };
}

/** @param {Run} run @param {Line} line */
function lineContents(run, line) {
  return [
    instructionTable(run, line.instructions, line),
    ...unreachedBranches(line).map(({ address }) =>
      hint(`The branch at ${address} was not reached.`),
    ),
  ];
}

/** @param {Run} run @param {SourceFile} file */
function fileHint(run, { covered, text, hasChanged }) {
  const { part, name } = currentMetric(run);
  const { kind, region, base } = run.data;
  return hint(
    hasChanged && span("slower", "This file has changed since the run. "),
    part !== PART.calls && `Self and total are ${name}. `,
    Boolean(base?.lines.length) &&
      `Change is that of the total, in ${base?.unit}, since the line with the same number in the old run. `,
    covered &&
      (kind === "calls"
        ? `${count(covered.functionsRun)} of ${count(covered.functions)} functions ran. `
        : `${count(covered.linesRun)} of ${count(covered.lines)} lines ran. `),
    !text && "The file's text is not in this report; --source-dir tells where it is. ",
    covered &&
      span(
        "legend",
        span("ran", "●"),
        " ran ",
        kind !== "calls" && [span("partly", "◐"), " a branch went one way, or was not reached "],
        span("never", "○"),
        region ? " did not run in the region" : " never ran",
      ),
  );
}

/** @param {Run} run @param {SourceFile} file @param {number} current line */
function filePanel(run, file, current) {
  const { part, show } = currentMetric(run);
  const lines = [...file.lines.values()];
  const hottest = lines.reduce((most, line) => Math.max(most, line.self[part]), 1);
  const titles = ["self", "total", ...(file.covered ? ["hits"] : [])];
  const compares = Boolean(run.data.base?.lines.length);
  /** @param {Line} line @returns {[number, Gloss]} */
  const gloss = (line) => {
    const change = line.change
      ? growthOf(line.change.total[1] === null ? line.change.self : line.change.total)
      : 0;
    const figures = [
      ...(compares ? [change ? showGrowth(run, change) : ""] : []),
      line.self[part] ? show(line.self[part]) : "",
      line.total[part] ? show(line.total[part]) : "",
      line.hits === null ? "" : line.hits < 0 ? "?" : count(line.hits),
    ];
    const contents = line.instructions.length ? () => lineContents(run, line) : undefined;
    const heat = line.self[part] / hottest;
    return [line.number, { figures, heat, change, contents, ...lineCoverage(run, line) }];
  };
  return panel(
    element("code", {}, file.path),
    fileHint(run, file),
    sourceListing(
      compares ? ["change", ...titles] : titles,
      new Map(lines.map(gloss)),
      file.text,
      current,
    ),
  );
}

/** The costliest first. @param {Run} run */
export function filesByCost(run) {
  const { part } = currentMetric(run);
  return run.files.toSorted((a, b) => b.self[part] - a.self[part]);
}

/** @param {Run} run @param {SourceFile[]} files @param {SourceFile | undefined} current */
function fileList(run, files, current) {
  const { whole, part } = currentMetric(run);
  /** @param {SourceFile} file */
  const fileLink = ({ path, name }) => {
    const made = link({ file: path, line: null }, name);
    made.title = made.dataset.key = path;
    return made;
  };
  const isLog = run.data.kind === "calls";
  /** @param {SourceFile} file */
  const ran = ({ covered: it }) =>
    it && (isLog ? `${it.functionsRun}/${it.functions}` : `${it.linesRun}/${it.lines}`);
  const list = table(
    [
      { title: "File", kind: "name", cell: fileLink },
      { title: "Self", cell: ({ self }) => meter(self[part], whole, share(self[part], whole)) },
      { title: isLog ? "Functions" : "Lines", cell: ran },
    ],
    files,
    { current },
  );
  return panel("Files", list);
}

/** @param {Run} run */
export function sourceView(run) {
  const routine = currentRoutine(run);
  const files = filesByCost(run);
  const found = sourceMatches(run, files);
  const named = run.files.find(({ path }) => path === selected("file"));
  const place = named ? undefined : routine ? routine.place : found[0];
  const file = named ?? place?.file ?? (routine ? undefined : files[0]);
  const line = Number(selected("line") ?? place?.number);
  let content = panel(
    "Source",
    hint("There are no source lines. They need the program's ELF file, built with -g."),
  );
  if (file) {
    content = filePanel(run, file, line);
    content.dataset.file = file.path;
  } else if (routine) {
    content = panel(element("code", {}, routine.name), instructionTable(run, routine.instructions));
  }
  if (files.length === 0) return [content];
  const listed = searchWords() ? [...new Set(found.map((match) => match.file))] : files;
  return [
    box("with-list", element("aside", {}, fileList(run, listed, file)), content),
    searchWords() && matchBar(found, file, line),
  ];
}
