// The forest of loops and bridges, and the one that is selected.
import { searchTest, selected } from "../common/address.js";
import { box, button, element, hint, meter, panel, span } from "../common/dom.js";
import { count } from "../common/format.js";
import { glossedLine, listing } from "../common/listing.js";
import { table } from "../common/table.js";
import { positionLink, positionText, positionWords, traceLink } from "./links.js";
import { bridgesOf, bytecodeLines, hasLabel, opCount, stepsByLine } from "./ops.js";

/** @import { Column } from "../common/table.js" */
/** @import { ForestNode, Log } from "./data.js" */

const DEEPEST_INDENT = 12;

/** The matching traces, with those on the way to them. @param {Log} log */
export function matchingForest(log) {
  const matches = searchTest();
  const uncompiled = log.traces.flatMap(({ kind }, trace) =>
    kind === "aborted" || kind === "uncompiled" ? [{ trace, depth: 0, runs: null }] : [],
  );
  let wantedAbove = 0;
  const kept = [...log.forest, ...uncompiled].reverse().filter(({ trace, depth }) => {
    const { kind, id, guard, position } = log.traces[trace];
    const isKept =
      depth < wantedAbove || matches(`${kind} ${id}`, guard, ...positionWords(log, position));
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
    depth > 0 && span("faint", `${"  ".repeat(Math.min(depth, DEEPEST_INDENT) - 1)}└ `),
    traceLink(log, trace),
  ];
  return [
    { title: "Trace", kind: "code", cell: branch },
    { title: "Runs", cell: ({ runs }) => meter(runs ?? 0, most, count(runs)) },
    {
      title: "Where",
      kind: "name",
      cell: ({ trace }) => positionLink(log, log.traces[trace].position, log.traces[trace].driver),
    },
  ];
}

/** @param {Log} log @param {number} index */
function tracePanel(log, index) {
  const { kind, id, steps, entries, parent, target, guard } = log.traces[index];
  const bridges = bridgesOf(log, index);
  const most = steps.reduce((largest, [, runs]) => Math.max(largest, runs ?? 0), 1);
  const titles = ["runs", "ops"];
  const groups = stepsByLine(steps);
  const body = target === index ? groups.map(hasLabel).lastIndexOf(true) + 1 : 0;
  const at = Number(selected("at") || NaN);
  const opened = groups
    .map((group) => group.some(([position, , , op]) => position === at && op))
    .lastIndexOf(true);
  const lines = groups.map((group, row) => {
    const [position, runs] = group[0];
    const ops = opCount(group);
    const gloss = {
      figures: [count(runs), ops ? count(ops) : ""],
      heat: (runs ?? 0) / most,
      contents: () => bytecodeLines(log, bridges, group),
    };
    const line = position === null ? -1 : log.positions[position].line;
    const text = span(
      "glossed",
      positionText(log, position),
      span(
        "aside",
        body > 0 && row === body && "the loop's body begins: ",
        positionLink(log, position),
      ),
    );
    const made = glossedLine(titles, gloss, line < 0 ? "" : String(line), text, row === opened);
    if (row === opened) made.querySelector("summary")?.classList.add("reveal");
    return made;
  });
  const toggleAll = button("Open or close all", () => {
    const opens = lines.some((line) => !line.hasAttribute("open"));
    for (const line of lines) line.toggleAttribute("open", opens);
  });
  return panel(
    element("code", {}, `${kind} ${id}`),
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
    listing(titles, lines),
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
