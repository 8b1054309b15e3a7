import { searchTest } from "../common/address.js";
import { box, element, hint, meter, panel, span } from "../common/dom.js";
import { count, share } from "../common/format.js";
import { sortableTable } from "../common/table.js";
import { card } from "./card.js";
import { currentRoutine, placeLink, routineLink } from "./links.js";
import { PART, currentMetric } from "./metric.js";

/** @import { Column } from "../common/table.js" */
/** @import { Metric } from "./metric.js" */
/** @import { Cost, Routine, Run } from "./model.js" */

/**
 * A figure and its share of the run.
 * @template Row
 * @param {string} title @param {Metric} metric @param {(row: Row) => Cost} costOf
 * @returns {Column<Row>[]}
 */
export function costColumns(title, metric, costOf) {
  const value = (/** @type {Row} */ row) => costOf(row)[metric.part];
  return [
    { title, value, cell: (row) => metric.show(value(row)) },
    {
      title: `${title} %`,
      value,
      cell: (row) => meter(value(row), metric.whole, share(value(row), metric.whole)),
    },
  ];
}

/** @param {Run} run */
export function matchingRoutines(run) {
  const matches = searchTest();
  return run.routines.filter(({ name, place }) => matches(name, place?.file.path ?? ""));
}

/** @param {Run} run */
export function functionsView(run) {
  const metric = currentMetric(run);
  /** @type {Column<Routine>[]} */
  const columns = [
    {
      title: "Function",
      kind: "name",
      value: (row) => row.name,
      cell: (row) => [routineLink(row), row.isGuessed && span("faint", " (guessed)")],
    },
  ];
  if (metric.part !== PART.calls) {
    columns.push(...costColumns("Self", metric, (/** @type {Routine} */ row) => row.self));
  }
  if (metric.part !== PART.calls && run.data.hasTotals) {
    columns.push(...costColumns("Total", metric, (/** @type {Routine} */ row) => row.total));
  }
  if (run.data.kind !== "samples") {
    columns.push({
      title: "Calls",
      value: (row) => row.calls ?? -1,
      cell: (row) => count(row.calls),
    });
  }
  if (run.total[PART.cycles] > 0) {
    /** @param {Routine} row */
    const value = ({ self }) => (self[PART.cycles] ? self[PART.count] / self[PART.cycles] : 0);
    columns.push({ title: "IPC", value, cell: (row) => value(row) > 0 && value(row).toFixed(2) });
  }
  columns.push({
    title: "Source",
    kind: "place",
    value: ({ place }) =>
      place ? `${place.file.path} ${String(place.number).padStart(9, "0")}` : "",
    cell: (row) => row.place && placeLink(row.place),
  });
  const options = { usual: columns[1].title, current: currentRoutine(run) };
  const rows = sortableTable("sort", columns, matchingRoutines(run), options);
  rows.querySelector(".current")?.classList.add("reveal");
  return [
    box(
      "with-card",
      panel(`Functions by ${metric.name}`, rows),
      element(
        "aside",
        {},
        card(run) ?? panel("Function", hint("Choose one to see its callers and callees.")),
      ),
    ),
  ];
}
