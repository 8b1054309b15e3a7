// A Python file, with what each line became in every trace.
import { searchWords, selected } from "../common/address.js";
import { box, element, hint, panel, wrapping } from "../common/dom.js";
import { firstMatch, matchBar, sourceMatches } from "../common/find.js";
import { count } from "../common/format.js";
import { sourceListing } from "../common/listing.js";
import { link } from "../common/shell.js";
import { table } from "../common/table.js";
import { fileName, traceLink } from "./links.js";
import { bridgesOf, bytecodeLines } from "./ops.js";

/** @import { Gloss } from "../common/listing.js" */
/** @import { Log, Position } from "./data.js" */

/**
 * @typedef {object} PythonFile
 * @property {number} number
 * @property {string} path
 * @property {string} name
 * @property {number | null} runs
 * @property {string[] | null} text
 * @property {Map<number, Position>} lines those that were compiled
 */

/** The busiest first. @param {Log} log */
function pythonFiles(log) {
  /** @type {PythonFile[]} */
  const files = log.files.map((file, number) => {
    return { ...file, number, name: fileName(log, number), lines: new Map() };
  });
  for (const position of log.positions) {
    const file = files[position.file];
    if (position.lineOps !== undefined) file.lines.set(position.line, position);
    // Where the log holds source text, that is what ran, whatever the file says now.
    if (position.text && file.text?.[position.line - 1]?.trim() !== position.text.trim()) {
      file.text = null;
    }
  }
  return files.sort((a, b) => (b.runs ?? 0) - (a.runs ?? 0));
}

/** Each at its first compiled line. @param {PythonFile[]} files */
function pythonFunctions(files) {
  return files.flatMap((file) => {
    const lines = [...file.lines.values()].sort((a, b) => b.line - a.line);
    const firstLines = new Map(lines.map(({ scope, line }) => [scope, line]));
    return [...firstLines].map(([name, number]) => ({ name, place: { file, number } }));
  });
}

/** Each pass of a compiled trace over the line. @param {Log} log @param {Position} wanted */
function visitsOf(log, wanted) {
  return log.forest.flatMap(({ trace }) =>
    log.traces[trace].lines.flatMap(({ position, runs, steps }) => {
      const { file, line } = position === null ? {} : log.positions[position];
      if (file !== wanted.file || line !== wanted.line) return [];
      return [
        box("visit", traceLink(log, trace), runs !== null && `, runs: ${count(runs)}`),
        ...bytecodeLines(log, bridgesOf(log, trace), steps),
      ];
    }),
  );
}

/** @param {Log} log @param {PythonFile} file @param {number} current line */
function pythonPanel(log, file, current) {
  const positions = [...file.lines.values()];
  const most = positions.reduce((largest, { lineRuns }) => Math.max(largest, lineRuns ?? 0), 1);
  /** @param {Position} position @returns {[number, Gloss]} */
  const gloss = (position) => {
    const { line, lineRuns = null, lineOps = null } = position;
    const figures = [count(lineRuns), count(lineOps)];
    // Without counters, all compiled lines are equally warm, and the first is shown.
    const heat = lineRuns === null ? Number.EPSILON : lineRuns / most;
    return [line, { figures, heat, contents: () => visitsOf(log, position) }];
  };
  /** @param {number} line */
  const logged = (line) => {
    const { indent = 0, text = "", scope = "" } = file.lines.get(line) ?? {};
    return text ? " ".repeat(indent) + text : scope && `in ${scope}`;
  };
  return panel(
    element("code", {}, wrapping(file.path)),
    hint(
      "Runs are upper bounds, and count compiled code only. ",
      !file.text &&
        !positions.some(({ text }) => text) &&
        "The file's text is not in this report; --source-dir tells where it is.",
    ),
    sourceListing(["runs", "ops"], new Map(positions.map(gloss)), file, current, logged),
  );
}

/** @param {Log} log */
export function firstPythonMatch(log) {
  const files = pythonFiles(log);
  return firstMatch(files, pythonFunctions(files));
}

/** @param {Log} log */
export function pythonView(log) {
  const files = pythonFiles(log);
  if (files.length === 0) return [panel("Source", hint("The log names no Python line."))];
  const found = sourceMatches(files, pythonFunctions(files));
  const named = files.find(({ path }) => path === selected("file"));
  const current = named ?? found[0]?.file ?? files[0];
  const line = Number(named ? selected("line") : found[0]?.number);
  /** @param {PythonFile} file */
  const fileLink = ({ path, name }) => {
    const made = link({ file: path, line: null }, ...wrapping(name));
    made.title = made.dataset.key = path;
    return made;
  };
  const list = table(
    [
      { title: "File", kind: "name", cell: fileLink },
      { title: "Lines run", cell: ({ runs }) => count(runs) },
    ],
    searchWords() ? [...new Set(found.map(({ file }) => file))] : files,
    { current },
  );
  return [
    box("with-list", element("aside", {}, panel("Files", list)), pythonPanel(log, current, line)),
    searchWords() && matchBar(found, current, line),
  ];
}
