// The selected function, with its callers and callees, beside whichever view selected it.
import { go, selected } from "../common/address.js";
import { box, disclosure, element, hint, meter, panel, tile, wrapping } from "../common/dom.js";
import { count } from "../common/format.js";
import { bindKeys, link } from "../common/shell.js";
import { table } from "../common/table.js";
import { zoomsToRoutines } from "./flame.js";
import { currentRoutine, placeLink, routineLink, selecting } from "./links.js";
import { PART, currentMetric } from "./metric.js";
import { longestCallOf } from "./timeline.js";

/** @import { Column } from "../common/table.js" */
/** @import { Metric } from "./metric.js" */
/** @import { Edge, Routine, Run } from "./model.js" */

/**
 * @param {Run} run @param {string} title @param {Edge[]} edges @param {Metric} metric
 * @param {number} whole @param {(routine: Routine) => HTMLElement} linkTo
 */
function edgeTable({ data }, title, edges, { part, show }, whole, linkTo) {
  /** @type {Column<Edge>[]} */
  const columns = [
    { title, kind: "name", cell: (edge) => linkTo(edge.routine) },
    {
      title: data.lacksCalls ? "Calls, at least" : "Calls",
      cell: ({ total }) => count(total[PART.calls] || null),
    },
  ];
  if (part !== PART.calls) {
    columns.push({
      title: data.isPruned ? "Total, at least" : "Total",
      cell: ({ total }) => total[part] > 0 && meter(total[part], whole, show(total[part])),
    });
  }
  const rows = edges.toSorted(
    ({ total: a }, { total: b }) => b[part] - a[part] || b[PART.calls] - a[PART.calls],
  );
  return rows.length > 0 && table(columns, rows);
}

/** @param {Run} run @param {Routine} routine @param {Map<Routine, number | null>} zooms */
function cardLinks(run, routine, zooms) {
  const view = selected("view");
  const code = link({ view: "source", file: null, line: null }, "Instructions");
  const call = longestCallOf(run, routine);
  return box(
    "links",
    routine.place ? placeLink(routine.place) : routine.self.cost[PART.count] > 0 && code,
    view !== "functions" && link({ view: "functions" }, "In the table"),
    view !== "flame" &&
      run.hasStacks &&
      zooms.has(routine) &&
      link({ view: "flame", zoom: zooms.get(routine) ?? null }, "In the flame graph"),
    call && link({ view: "timeline", ...call }, "In the timeline"),
    link(selecting(undefined), "Close"),
  );
}

/** Null if no function is selected. @param {Run} run @param {Metric} metric */
export function card(run, metric = currentMetric(run)) {
  const routine = currentRoutine(run);
  if (!routine) return null;
  const { part } = metric;
  const [self, total] = [routine.self.cost[part], routine.total.cost[part]];
  const zooms = zoomsToRoutines(run);
  const isInFlame = selected("view") === "flame";
  /** @param {Routine} other */
  const linkTo = (other) => routineLink(other, isInFlame ? { zoom: zooms.get(other) ?? null } : {});
  const { fullName } = routine;
  const made = panel(
    element("code", { tabindex: -1, "data-key": "card" }, wrapping(routine.name)),
    cardLinks(run, routine, zooms),
    box(
      "tiles",
      metric.part !== PART.calls && [
        tile(metric.show(self), `self ${metric.name}, ${routine.self.shares[part]}`),
        run.data.hasTotals && tile(metric.show(total), `total, ${routine.total.shares[part]}`),
      ],
      routine.calls !== null && tile(count(routine.calls), routine.calls === 1 ? "call" : "calls"),
    ),
    routine.isGuessed && hint("A guess about the call stack has touched these figures."),
    box(
      "edges",
      edgeTable(run, "Called by", routine.callers, metric, total, linkTo),
      edgeTable(run, "Calls to", routine.callees, metric, total, linkTo),
    ),
    fullName && disclosure(["Full name"], () => [element("code", {}, fullName)], false),
  );
  made.classList.add("card");
  made.dataset.opener = `function ${routine.key}`;
  bindKeys({ Escape: () => go(selecting(undefined)) });
  return made;
}
