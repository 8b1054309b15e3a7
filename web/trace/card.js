// The selected function, with its callers and callees, beside whichever view selected it.
import { selected } from "../common/address.js";
import { box, element, hint, meter, panel, tile } from "../common/dom.js";
import { count, share } from "../common/format.js";
import { link } from "../common/shell.js";
import { table } from "../common/table.js";
import { currentRoutine, placeLink, routineLink } from "./links.js";
import { PART, currentMetric } from "./metric.js";

/** @import { Metric } from "./metric.js" */
/** @import { Frame, Routine, Run } from "./model.js" */
/** @typedef {{routine: Routine, calls: number, cost: number}} Edge */

const VISIBLE_SHARE = 0.02;

/** @param {Map<Routine, Edge>} edges @param {Routine} routine @param {number} calls @param {number} cost */
function addEdge(edges, routine, calls, cost) {
  const edge = edges.get(routine) ?? { routine, calls: 0, cost: 0 };
  edges.set(routine, { routine, calls: edge.calls + calls, cost: edge.cost + cost });
}

/**
 * Sums calls by the function at their far end. One inside another of the same adds no cost.
 * @param {Run} run @param {number} part
 * @param {(caller: Frame, callee: Frame) => Routine | false} farEnd false for calls of no interest
 */
function sumCalls(run, part, farEnd) {
  /** @type {Map<Routine, Edge>} */
  const edges = new Map();
  /** @type {Map<Routine, number>} */
  const countedUpTo = new Map();
  for (const frame of run.frames) {
    const routine = frame.parent?.parent && farEnd(frame.parent, frame);
    if (!routine) continue;
    const isOutermost = frame.index > (countedUpTo.get(routine) ?? 0);
    addEdge(edges, routine, frame.self[PART.calls], isOutermost ? frame.total[part] : 0);
    let last = frame;
    while (isOutermost && last.children.length > 0) last = last.children[last.children.length - 1];
    if (isOutermost) countedUpTo.set(routine, last.index);
  }
  return edges;
}

/** @param {Run} run @param {Routine} routine @param {number} part */
function edgesOf(run, routine, part) {
  const callers = sumCalls(run, part, (from, to) => to.routine === routine && from.routine);
  const callees = sumCalls(run, part, (from, to) => from.routine === routine && to.routine);
  const { interruptions, edges } = run.data;
  // Exact edges replace the calls that the flame graph has kept, and include the interruptions.
  if (edges) for (const edge of [...callers.values(), ...callees.values()]) edge.calls = 0;
  const counts = edges ?? interruptions;
  for (let at = 0; at < counts.length; at += 3) {
    const [from, to] = [run.routines[counts[at]], run.routines[counts[at + 1]]];
    if (to === routine) addEdge(callers, from, counts[at + 2], 0);
    if (from === routine) addEdge(callees, to, counts[at + 2], 0);
  }
  return { callers, callees };
}

/**
 * @param {Run} run @param {string} title @param {Map<Routine, Edge>} edges
 * @param {Metric} metric @param {number} whole
 */
function edgeTable({ data }, title, edges, metric, whole) {
  const rows = [...edges.values()].sort((a, b) => b.cost - a.cost || b.calls - a.calls);
  if (rows.length === 0) return null;
  return table(
    [
      { title, kind: "name", cell: (edge) => routineLink(edge.routine) },
      {
        title: data.isPruned && !data.edges ? "Calls, at least" : "Calls",
        cell: (edge) => count(edge.calls || null),
      },
      {
        title: data.isPruned ? "Total, at least" : "Total",
        cell: (edge) => edge.cost > 0 && meter(edge.cost, whole, metric.show(edge.cost)),
      },
    ],
    rows,
  );
}

/** The widest frame of a function that is too narrow to see. @param {Run} run @param {Routine} routine @param {number} part */
function zoomFor(run, routine, part) {
  let widest = null;
  for (const frame of run.frames) {
    if (frame.routine === routine && frame.total[part] > (widest?.total[part] ?? 0)) widest = frame;
  }
  return widest && widest.total[part] < VISIBLE_SHARE * run.total[part] ? widest.index : null;
}

/** Null if no function is selected. @param {Run} run */
export function card(run) {
  const routine = currentRoutine(run);
  if (!routine) return null;
  const metric = currentMetric(run);
  const [self, total] = [routine.self[metric.part], routine.total[metric.part]];
  const { callers, callees } = edgesOf(run, routine, metric.part);
  const code = link({ view: "source", file: null, line: null }, "Instructions");
  const made = panel(
    element("code", {}, routine.name),
    box(
      "links",
      routine.place ? placeLink(routine.place) : routine.instructions.length > 0 && code,
      selected("view") !== "functions" && link({ view: "functions" }, "In the table"),
      selected("view") !== "flame" &&
        run.data.kind !== "samples" &&
        link({ view: "flame", zoom: zoomFor(run, routine, metric.part) }, "In the flame graph"),
    ),
    box(
      "tiles",
      metric.part !== PART.calls && [
        tile(metric.show(self), `self, ${share(self, metric.whole)}`),
        run.data.hasTotals && tile(metric.show(total), `total, ${share(total, metric.whole)}`),
      ],
      routine.calls !== null && tile(count(routine.calls), routine.calls === 1 ? "call" : "calls"),
    ),
    routine.isGuessed && hint("A guess about the call stack has touched these figures."),
    box(
      "edges",
      edgeTable(run, "Called by", callers, metric, total),
      edgeTable(run, "Calls to", callees, metric, total),
    ),
  );
  made.classList.add("card");
  return made;
}
