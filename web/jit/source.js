// A Python file, with what each line became in every trace.
import { searchTest, selected } from "../common/address.js";
import { box, element, hint, panel } from "../common/dom.js";
import { baseName, count, sumOf } from "../common/format.js";
import { sourceListing } from "../common/listing.js";
import { link } from "../common/shell.js";
import { table } from "../common/table.js";
import { traceLink } from "./links.js";
import { bridgesOf, bytecodeLines, opCount, stepsByLine } from "./ops.js";

/** @import { Gloss } from "../common/listing.js" */
/** @import { Log, Step } from "./data.js" */
/** @typedef {{trace: number, steps: Step[], runs: number | null, lineRuns: number | null}} Visit
 * One pass over a line.
 */

/** By file, and then by line. @param {Log} log */
function visitsOf(log) {
  /** @type {Map<number, Visit[]>[]} */
  const files = log.files.map(() => new Map());
  for (const { trace } of log.forest) {
    for (const steps of stepsByLine(log.traces[trace].steps)) {
      const [position, runs] = steps[0];
      if (position === null) continue;
      const { file, line, lineRuns } = log.positions[position];
      if (line < 0) continue;
      if (!files[file].has(line)) files[file].set(line, []);
      files[file].get(line)?.push({ trace, steps, runs, lineRuns });
    }
  }
  return files;
}

/** @param {Visit[]} visits of one line */
function runsOf(visits) {
  return visits[0].lineRuns;
}

/** @param {Map<number, Visit[]>} lines */
function totalOf(lines) {
  const counts = [...lines.values()].map(runsOf);
  return counts.every((runs) => runs === null) ? null : sumOf(counts, (runs) => runs ?? 0);
}

/** @param {Log} log @param {number} file @param {Map<number, Visit[]>} lines */
function pythonPanel(log, file, lines) {
  const most = [...lines.values()].reduce(
    (largest, visits) => Math.max(largest, runsOf(visits) ?? 0),
    1,
  );
  /** @param {Visit} visit */
  const visitLines = ({ trace, steps, runs }) => [
    box("visit", traceLink(log, trace), runs !== null && `, runs: ${count(runs)}`),
    ...bytecodeLines(log, bridgesOf(log, trace), steps),
  ];
  /** @type {Map<number, Gloss>} */
  const glosses = new Map();
  for (const [line, visits] of lines) {
    glosses.set(line, {
      figures: [count(runsOf(visits)), count(sumOf(visits, ({ steps }) => opCount(steps)))],
      heat: (runsOf(visits) ?? 0) / most,
      contents: () => visits.flatMap(visitLines),
    });
  }
  const [hottest] = [...lines].find(([, visits]) => runsOf(visits) === most) ?? [];
  // Where the log holds source text, that is what ran, whatever the file says now.
  const { path, text } = log.files[file];
  const known = log.positions.filter((position) => position.file === file && position.text);
  const fits = known.every(
    (position) => text?.[position.line - 1]?.trim() === position.text.trim(),
  );
  const logged = new Map(
    known.map((position) => [position.line, " ".repeat(position.indent) + position.text]),
  );
  return panel(
    element("code", {}, path),
    hint(
      "Runs are upper bounds, and count compiled code only. ",
      !text &&
        known.length === 0 &&
        "The file's text is not in this report; --source-dir tells where it is.",
    ),
    sourceListing(
      ["runs", "ops"],
      glosses,
      fits ? text : null,
      Number(selected("line") || hottest),
      (line) => logged.get(line) ?? "",
    ),
  );
}

/** @param {Log} log */
export function pythonView(log) {
  const rows = visitsOf(log).map((lines, file) => ({
    ...log.files[file],
    file,
    lines,
    runs: totalOf(lines),
  }));
  rows.sort((a, b) => (b.runs ?? 0) - (a.runs ?? 0));
  const current = rows.find(({ path }) => path === selected("file")) ?? rows[0];
  if (!current) return [panel("Source", hint("The log names no Python line."))];
  const matches = searchTest();
  const list = table(
    [
      {
        title: "File",
        kind: "name",
        cell: ({ path }) => link({ file: path, line: null }, baseName(path) || "(no file)"),
      },
      { title: "Lines run", cell: ({ runs }) => count(runs) },
    ],
    rows.filter(({ path, text }) => matches(path) || text?.some((line) => matches(line))),
    { current },
  );
  return [
    box(
      "with-list",
      element("aside", {}, panel("Files", list)),
      pythonPanel(log, current.file, current.lines),
    ),
  ];
}
