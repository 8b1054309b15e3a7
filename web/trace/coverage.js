// The code that never ran.
import { searchTest, searchWords } from "../common/address.js";
import { box, element, hint, panel, tile, wrapping } from "../common/dom.js";
import { count } from "../common/format.js";
import { table } from "../common/table.js";
import { placeLink, placeText } from "./links.js";
import { addCoverage, lineOf } from "./model.js";
import { filesByCost, lineCoverage } from "./source.js";
import { textOf } from "./summary.js";

/** @import { Tally } from "./data.js" */
/** @import { Line, Run, SourceFile } from "./model.js" */

const COVERAGE_ROWS = 25;

/** Stretches of lines that never ran, with none between them that did. @param {SourceFile} file */
function idleStretches(file) {
  const stretches = [];
  for (let at = 0; at < file.stretches.length; at += 3) {
    const [first, last, length] = file.stretches.slice(at, at + 3);
    stretches.push({ first: lineOf(file, first), last, length });
  }
  return stretches;
}

/** @param {Run} run @param {SourceFile[]} files */
function linePanels(run, files) {
  for (const file of files) addCoverage(run.data, file);
  const matches = searchTest();
  const isWanted = (/** @type {Line} */ line) =>
    !searchWords() || matches(placeText(line), textOf(line));
  /** @param {{first: Line, last: number}} stretch */
  const holdsWanted = ({ first: { file, number }, last }) => {
    for (let at = number; at <= last; at++) {
      const line = file.lines.get(at);
      if (line && isWanted(line)) return true;
    }
    return false;
  };
  const lines = table(
    [
      { title: "From", kind: "place", cell: ({ first }) => placeLink(first) },
      { title: "", kind: "name text", cell: ({ first }) => textOf(first) },
      { title: "Lines", cell: ({ length }) => count(length) },
    ],
    files.flatMap(idleStretches).filter(holdsWanted),
    { first: COVERAGE_ROWS },
  );
  /** @param {SourceFile} file */
  const partlyRun = (file) =>
    [...file.lines.values()]
      .filter((line) => lineCoverage(run, line).coverage === "partly" && isWanted(line))
      .sort((a, b) => a.number - b.number);
  const branches = table(
    [
      { title: "Line", kind: "place", cell: placeLink },
      { title: "", kind: "name text", cell: textOf },
      { title: "", kind: "faint remark", cell: (line) => lineCoverage(run, line).remark },
    ],
    files.flatMap(partlyRun),
    { first: COVERAGE_ROWS },
  );
  return [panel("Lines", lines), panel("Lines that ran in part", branches)];
}

/** @param {Run} run */
export function coverageView(run) {
  const { covered, region, kind, gaps } = run.data;
  const matches = searchTest();
  const isOfSystem = (/** @type {SourceFile} */ { path }) => Number(path.startsWith("/usr/"));
  const files = filesByCost(run).sort((a, b) => isOfSystem(a) - isOfSystem(b));
  const order = new Map(files.map((file, index) => [file, index]));
  const functions = table(
    [
      {
        title: "Function",
        kind: "name",
        cell: (row) => element("span", { title: row.fullName }, wrapping(row.name)),
      },
      { title: "Source", kind: "place", cell: (row) => placeLink(row.place) },
    ],
    run.idle
      .filter(({ name, place }) => matches(name, placeText(place)))
      .sort((a, b) => Number(order.get(a.place.file)) - Number(order.get(b.place.file))),
    { first: COVERAGE_ROWS },
  );
  /** @param {Tally} tally @param {string} what */
  const missing = ({ missed, all }, what) =>
    all > 0 && tile(count(missed), `of ${count(all)} ${what}`);
  const [lines, branches] = kind === "calls" ? [] : linePanels(run, files);
  return [
    hint(
      region ? `What did not run in the region ${region}.` : "What never ran.",
      gaps > 0 && " Some of it may have run in a gap of the trace.",
      " Only code with source lines is listed, and inlined functions count too. The costliest files come first, and the system's last.",
    ),
    box(
      "panel tiles headline",
      missing(covered.functions, "functions did not run"),
      kind !== "calls" && missing(covered.lines, "lines did not run"),
      missing(covered.outcomes, "branch outcomes were not seen"),
    ),
    box(lines ? "pair" : "stack", panel("Functions", functions), lines),
    branches,
  ];
}
