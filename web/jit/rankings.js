// Python lines by their failing guards, or by the calls and allocations left in them.
import { searchTest } from "../common/address.js";
import { box, hint, meter, panel, span, wrapping } from "../common/dom.js";
import { count } from "../common/format.js";
import { table } from "../common/table.js";
import { positionLink, positionText, positionWords, traceLink, traceName } from "./links.js";

/** @import { Column } from "../common/table.js" */
/** @import { Finding, Log, RankedLine, Ranking } from "./data.js" */

/** In the words of `jit --show guards` and `costs`. @param {Log} log @param {Finding} finding @param {boolean} isGuard */
function describeFinding(log, { what, advice, grows, trace, op, target }, isGuard) {
  return box(
    "finding",
    span(isGuard ? "guard" : "cost", wrapping(what)),
    trace !== null && [" in ", traceLink(log, trace, op || null)],
    target !== null && [", to ", traceLink(log, target)],
    grows && span("failure", " (grows with the data)"),
    advice && box("advice", `advice: ${advice}`),
  );
}

/** @param {Log} log @param {Ranking} ranking @param {number} [limit] leaves out the findings too */
export function rankingTable(log, ranking, limit) {
  const isGuards = ranking === log.guards;
  const matches = searchTest();
  const lines = ranking.lines.filter(({ position, driver, findings }) =>
    matches(
      driver,
      ...positionWords(log, position),
      ...findings.flatMap(({ what, trace, target }) => [
        what,
        traceName(log, trace),
        traceName(log, target),
      ]),
    ),
  );
  /** @param {RankedLine} line */
  const describeLine = ({ position, driver }) => [
    positionLink(log, position, driver),
    span("quoted", positionText(log, position)),
  ];
  /** @type {Column<RankedLine | Finding>[]} */
  const columns = [
    { title: isGuards ? "Failures" : "Runs", cell: (row) => count(row.count) },
    {
      title: "Share",
      kind: "number share",
      cell: (row) => "share" in row && meter(row.count ?? 0, ranking.total, row.share),
    },
    {
      title: limit ? "Line" : `Line and ${isGuards ? "guards" : "costs"}`,
      kind: "name wraps",
      cell: (row) => ("what" in row ? describeFinding(log, row, isGuards) : describeLine(row)),
    },
  ];
  if (!isGuards) columns.splice(2, 0, { title: "Loop body", cell: (row) => count(row.inLoopBody) });
  const rows = limit ? lines.slice(0, limit) : lines.flatMap((line) => [line, ...line.findings]);
  return table(columns, rows, { kindOf: (row) => ("what" in row ? "detail" : "ranked") });
}

/** @param {Log} log */
export function guardsView(log) {
  const help = hint(
    "A guard checks what the JIT assumed. The log counts its failures once it has a bridge.",
  );
  return [panel("Failing guards", help, rankingTable(log, log.guards))];
}

/** @param {Log} log */
export function costsView(log) {
  const help = hint(
    "What the optimizer could not remove; what grows with the data comes first. ",
    "Runs are upper bounds, and shares are of runs, not of time. ",
    "A call “if needed” counts how often its condition was tested.",
  );
  return [panel("Calls and allocations", help, rankingTable(log, log.costs))];
}
