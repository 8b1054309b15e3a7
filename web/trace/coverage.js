// The code that never ran.
import { searchTest } from "../common/address.js";
import { box, element, hint, panel, tile, wrapping } from "../common/dom.js";
import { count } from "../common/format.js";
import { table } from "../common/table.js";
import { placeLink, placeText } from "./links.js";
import { filesByCost, lineCoverage } from "./source.js";
import { textOf } from "./summary.js";

/** @import { Line, Run, SourceFile } from "./model.js" */

/** @param {SourceFile} file */
function measuredLines(file) {
  const lines = [...file.lines.values()].filter(({ hits }) => hits !== null);
  return lines.sort((a, b) => a.number - b.number);
}

/** Stretches of lines that never ran, with none between them that did. @param {SourceFile} file */
function idleStretches(file) {
  /** @type {Line[][]} */
  const stretches = [[]];
  for (const line of measuredLines(file)) {
    if (line.hits === 0) stretches[stretches.length - 1].push(line);
    else stretches.push([]);
  }
  return stretches.filter((lines) => lines.length > 0);
}

/** @param {Run} run @param {SourceFile[]} files */
function linePanels(run, files) {
  const matches = searchTest();
  const isWanted = (/** @type {Line} */ line) => matches(placeText(line), textOf(line));
  const lines = table(
    [
      { title: "From", kind: "place", cell: ([first]) => placeLink(first) },
      { title: "Lines", cell: (stretch) => count(stretch.length) },
      { title: "", kind: "name text", cell: ([first]) => textOf(first) },
    ],
    files.flatMap(idleStretches).filter((stretch) => stretch.some(isWanted)),
  );
  const branches = table(
    [
      { title: "Line", kind: "place", cell: placeLink },
      { title: "", kind: "faint", cell: (line) => lineCoverage(run, line).remark },
      { title: "", kind: "name text", cell: textOf },
    ],
    files
      .flatMap(measuredLines)
      .filter((line) => lineCoverage(run, line).coverage === "partly" && isWanted(line)),
  );
  return [panel("Lines", lines), panel("Lines that ran in part", branches)];
}

/** @param {Run} run */
export function coverageView(run) {
  const { covered, region, kind } = run.data;
  const matches = searchTest();
  const files = filesByCost(run);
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
  );
  /** @param {number} ran @param {number} all @param {string} what */
  const missed = (ran, all, what) => all > 0 && tile(count(all - ran), `of ${count(all)} ${what}`);
  return [
    hint(
      region ? `What did not run in the region ${region}.` : "What never ran.",
      " Only code with source lines is listed, and the costliest files come first.",
    ),
    box(
      "panel tiles headline",
      missed(covered.functionsRun, covered.functions, "functions"),
      kind !== "calls" && missed(covered.linesRun, covered.lines, "lines"),
      missed(covered.outcomesSeen, covered.outcomes, "branch outcomes"),
    ),
    box(
      kind === "calls" ? "stack" : "pair",
      panel("Functions", functions),
      kind !== "calls" && box("stack", linePanels(run, files)),
    ),
  ];
}
