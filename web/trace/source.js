import { searchWords, selected } from "../common/address.js";
import { box, element, hint, meter, panel, span, wrapping } from "../common/dom.js";
import { firstMatch, matchBar, sourceMatches } from "../common/find.js";
import { count } from "../common/format.js";
import { sourceListing } from "../common/listing.js";
import { link } from "../common/shell.js";
import { table } from "../common/table.js";
import { showGrowth } from "./changes.js";
import { instructionTable } from "./instructions.js";
import { currentRoutine } from "./links.js";
import { PART, currentMetric } from "./metric.js";
import { addCoverage } from "./model.js";

/** @import { Gloss } from "../common/listing.js" */
/** @import { Line, Run, SourceFile } from "./model.js" */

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
    instructionTable(run, line),
    ...unreachedBranches(line).map(({ address }) =>
      hint(`The branch at ${address} was not reached.`),
    ),
  ];
}

/** @param {Run} run @param {SourceFile} file */
function fileHint(run, { covered, text, hasChanged, lines }) {
  const { part, name } = currentMetric(run);
  const { kind, region, base } = run.data;
  return hint(
    hasChanged && span("slower", "This file has changed since the run. "),
    part !== PART.calls && `Self and total are ${name}. `,
    Boolean(base?.lines.length) && `Change is that of the total, in ${base?.unit}. `,
    [...lines.values()].some(({ change }) => change?.last) &&
      "Σ is the change of self in all lines of a function that was edited. ",
    covered &&
      (kind === "calls"
        ? `${count(covered.functions.ran)} of ${count(covered.functions.all)} functions ran. `
        : `${count(covered.lines.ran)} of ${count(covered.lines.all)} lines ran. `),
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
  addCoverage(run.data, file);
  const lines = [...file.lines.values()];
  const hottest = lines.reduce((most, line) => Math.max(most, line.self.cost[part]), 1);
  const titles = ["self", "total", ...(file.covered ? ["hits"] : [])];
  const compares = Boolean(run.data.base?.lines.length);
  /** @param {Line} line @returns {[number, Gloss]} */
  const gloss = (line) => {
    const change = line.change?.totalGrowth ?? line.change?.growth ?? 0;
    const self = line.self.cost[part];
    const figures = [
      ...(compares
        ? [change ? `${line.change?.last ? "Σ " : ""}${showGrowth(run, change)}` : ""]
        : []),
      self ? show(self) : "",
      line.total[part] ? show(line.total[part]) : "",
      line.hits === null ? "" : line.hits < 0 ? "?" : count(line.hits),
    ];
    const contents = line.total[PART.count] > 0 ? () => lineContents(run, line) : undefined;
    const heat = self / hottest;
    return [line.number, { figures, heat, change, contents, ...lineCoverage(run, line) }];
  };
  return panel(
    element("code", {}, wrapping(file.path)),
    fileHint(run, file),
    sourceListing(
      compares ? ["change", ...titles] : titles,
      new Map(lines.map(gloss)),
      file,
      current,
      (number) => (file.lines.get(number)?.scope ?? "").replace(/^./, "in $&"),
    ),
  );
}

/** The costliest first. @param {Run} run */
export function filesByCost(run) {
  const { part } = currentMetric(run);
  return run.files.toSorted((a, b) => b.self.cost[part] - a.self.cost[part]);
}

/** @param {Run} run @param {SourceFile[]} files @param {SourceFile | undefined} current */
function fileList(run, files, current) {
  const { whole, part } = currentMetric(run);
  /** @param {SourceFile} file */
  const fileLink = ({ path, name }) => {
    const made = link({ file: path, line: null }, ...wrapping(name));
    made.title = made.dataset.key = path;
    return made;
  };
  const isLog = run.data.kind === "calls";
  /** @param {SourceFile} file */
  const ran = ({ covered }) => {
    const tally = isLog ? covered?.functions : covered?.lines;
    return tally && `${tally.ran}/${tally.all}`;
  };
  const list = table(
    [
      { title: "File", kind: "name", cell: fileLink },
      {
        title: "Self",
        cell: ({ self }) => self.cost[part] > 0 && meter(self.cost[part], whole, self.shares[part]),
      },
      { title: isLog ? "Functions" : "Lines", cell: ran },
    ],
    files,
    { current },
  );
  return panel("Files", list);
}

/** @param {Run} run */
function allFunctions({ routines, inlined, idle }) {
  return [...routines, ...inlined, ...idle];
}

/** @param {Run} run */
function searchedFiles(run) {
  if (searchWords()) for (const file of run.files) addCoverage(run.data, file);
  return filesByCost(run);
}

/** @param {Run} run */
export function firstSourceMatch(run) {
  return firstMatch(searchedFiles(run), allFunctions(run));
}

/** @param {Run} run */
export function sourceView(run) {
  const routine = currentRoutine(run);
  const files = searchedFiles(run);
  const found = sourceMatches(files, allFunctions(run));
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
    content = panel(element("code", {}, routine.name), instructionTable(run, routine));
  }
  if (files.length === 0) return [content];
  const listed = searchWords() ? [...new Set(found.map((match) => match.file))] : files;
  return [
    box("with-list", element("aside", {}, fileList(run, listed, file)), content),
    searchWords() && matchBar(found, file, line),
  ];
}
