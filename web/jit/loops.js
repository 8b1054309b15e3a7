// The forest of loops and bridges, and the one that is selected.
import { searchTest, searchWords, selected } from "../common/address.js";
import { box, button, element, hint, meter, panel, span } from "../common/dom.js";
import { count } from "../common/format.js";
import { glossedLine, listing } from "../common/listing.js";
import { table } from "../common/table.js";
import { positionLink, positionText, positionWords, traceLink, traceName } from "./links.js";
import { bridgesOf, bytecodeLines, holdsOp } from "./ops.js";

/** @import { Column } from "../common/table.js" */
/** @import { ForestNode, Log, TracedLine } from "./data.js" */

const DEEPEST_INDENT = 6;

/** "bridge 7" is that trace alone, and not "bridge 70" too. @param {Log} log @returns {(trace: number) => boolean} */
function traceTest(log) {
  const [words, matches] = [searchWords(), searchTest()];
  if (!words) return () => true;
  const named = log.traces.findIndex((_, trace) => traceName(log, trace) === words);
  if (named >= 0) return (trace) => trace === named;
  const found = log.positions.map((_, position) => matches(...positionWords(log, position)));
  return (trace) => {
    const { guard, driver, position, lines } = log.traces[trace];
    return (
      matches(traceName(log, trace), guard, driver) ||
      [{ position }, ...lines].some((line) => line.position !== null && found[line.position])
    );
  };
}

/** The first trace that matches the search. @param {Log} log */
export function firstTrace(log) {
  const isMatch = traceTest(log);
  const first = searchWords() && matchingForest(log).find(({ trace }) => isMatch(trace));
  return first ? { trace: first.trace, op: null } : {};
}

/** The matching traces, with those on the way to them. @param {Log} log */
export function matchingForest(log) {
  const isMatch = traceTest(log);
  const uncompiled = log.traces.flatMap(({ kind }, trace) =>
    kind === "aborted" || kind === "uncompiled" ? [{ trace, depth: 0, runs: null }] : [],
  );
  let wantedAbove = 0;
  const kept = [...log.forest, ...uncompiled].reverse().filter(({ trace, depth }) => {
    const isKept = depth < wantedAbove || isMatch(trace);
    if (isKept) wantedAbove = depth;
    return isKept;
  });
  return kept.reverse();
}

/** @param {Log} log @returns {Column<ForestNode>[]} */
export function forestColumns(log) {
  const most = log.forest.reduce((largest, { runs }) => Math.max(largest, runs ?? 0), 0);
  /** @param {ForestNode} node */
  const branch = ({ trace, depth }) => [
    depth > 0 && span("faint", `${" ".repeat(Math.min(depth, DEEPEST_INDENT) - 1)}└ `),
    traceLink(log, trace),
  ];
  return [
    { title: "Trace", kind: "code", cell: branch },
    { title: "Runs", cell: ({ runs }) => meter(runs ?? 0, most, count(runs)) },
    {
      title: "Where",
      kind: "name wraps",
      cell: ({ trace }) => positionLink(log, log.traces[trace].position, log.traces[trace].driver),
    },
  ];
}

/** The line with the op that a link has led to, or else the first that matches the search. @param {Log} log @param {TracedLine[]} lines */
function lineToOpen(log, lines) {
  const [op, matches] = [Number(selected("op") || NaN), searchTest()];
  return (
    lines.find(({ steps }) => steps.some((step) => holdsOp(step, op))) ??
    lines.find(({ position }) => searchWords() && matches(...positionWords(log, position)))
  );
}

/** @param {Log} log @param {number} index */
function tracePanel(log, index) {
  const { lines: traced, entries, parent, target, guard, driver } = log.traces[index];
  const bridges = bridgesOf(log, index);
  const most = traced.reduce((largest, { runs }) => Math.max(largest, runs ?? 0), 1);
  const titles = ["runs", "ops"];
  const glosses = traced.map(({ runs, ops, steps }) => ({
    figures: [count(runs), ops ? count(ops) : ""],
    heat: (runs ?? 0) / most,
    contents: () => bytecodeLines(log, bridges, steps),
  }));
  const opened = lineToOpen(log, traced);
  const lines = traced.map((each, row) => {
    const { position } = each;
    const line = position === null ? -1 : log.positions[position].line;
    const text = span(
      "glossed",
      span("words", positionText(log, position)),
      span("aside", positionLink(log, position, driver)),
    );
    const made = glossedLine(
      titles,
      glosses[row],
      line < 0 ? "" : String(line),
      text,
      each === opened,
    );
    if (each === opened)
      (made.querySelector(".op.current") ?? made.children[0]).classList.add("reveal");
    return made;
  });
  const body = traced.findIndex(({ beginsBody }) => beginsBody);
  const marked =
    body < 0 ? lines : lines.toSpliced(body, 0, box("divider", "The loop's body begins"));
  const toggleAll = button("Open or close all", () => {
    const opens = lines.some((line) => !line.hasAttribute("open"));
    for (const line of lines) line.toggleAttribute("open", opens);
  });
  return panel(
    element("code", {}, traceName(log, index)),
    hint(
      parent !== null &&
        span("clause", `Starts where ${guard} fails in `, traceLink(log, parent), ". "),
      entries !== null && `Entries: ${count(entries)}. `,
      target !== null &&
        target !== index &&
        span("clause", "Jumps to ", traceLink(log, target), ". "),
      "Each line opens to its bytecodes and ops. Runs are upper bounds.",
    ),
    box("links", toggleAll),
    listing(titles, glosses, traceName(log, index), marked),
  );
}

/** @param {Log} log */
export function loopsView(log) {
  const rows = matchingForest(log);
  const wanted = Number(selected("trace") ?? NaN);
  const index = log.traces[wanted] ? wanted : (rows[0]?.trace ?? 0);
  const current = rows.find(({ trace }) => trace === index);
  const forest = panel("Loops and their bridges", table(forestColumns(log), rows, { current }));
  return [box("with-list wide", element("aside", {}, forest), tracePanel(log, index))];
}
