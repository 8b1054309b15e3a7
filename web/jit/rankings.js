// Python lines by their failing guards, or by the calls and allocations left in them.
import { searchTest } from "../common/address.js";
import { box, element, hint, meter, panel, span } from "../common/dom.js";
import { count, share, sumOf } from "../common/format.js";
import { table } from "../common/table.js";
import { positionLink, positionText, positionWords, traceLink } from "./links.js";

/** @import { Finding, Log, RankedLine } from "./data.js" */

/** @param {Log} log @param {Finding} finding */
function findingLines(
  log,
  { what, advice, grows, trace, at, callee, count: times },
  isGuard = false,
) {
  return [
    box(
      "finding",
      span("figure", count(times)),
      span(isGuard ? "guard" : "cost", what),
      grows && span("failure", " grows with the data"),
      callee !== null && [" → ", traceLink(log, callee)],
      span("faint", isGuard ? " → " : " in "),
      traceLink(log, trace, at),
    ),
    advice && box("finding", span("figure"), `advice: ${advice}`),
  ];
}

/** @param {Log} log @param {RankedLine[]} lines @param {number} [limit] leaves out the findings too */
export function rankingTable(log, lines, limit) {
  const isGuards = lines === log.guards;
  const whole = sumOf(lines, (line) => line.count ?? 0);
  const matches = searchTest();
  const rows = lines.filter(({ position, driver, findings }) =>
    matches(
      driver,
      ...positionWords(log, position),
      ...findings.map(
        ({ what, trace }) => `${what} ${log.traces[trace].kind} ${log.traces[trace].id}`,
      ),
    ),
  );
  /** @param {RankedLine} line */
  const describe = ({ position, findings }) => [
    element("code", {}, positionText(log, position)),
    ...(limit ? [] : findings.flatMap((finding) => findingLines(log, finding, isGuards))),
  ];
  const inLoopBody = {
    title: "Loop body",
    cell: (/** @type {RankedLine} */ row) => count(row.inLoopBody),
  };
  return table(
    [
      { title: isGuards ? "Failures" : "Runs", cell: (row) => count(row.count) },
      {
        title: "Share",
        cell: ({ count: part }) => part !== null && meter(part, whole, share(part, whole)),
      },
      ...(isGuards || limit ? [] : [inLoopBody]),
      { title: "Line", kind: "place", cell: (row) => positionLink(log, row.position, row.driver) },
      { title: "", kind: "name", cell: describe },
    ],
    rows.slice(0, limit),
  );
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
