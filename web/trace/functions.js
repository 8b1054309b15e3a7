import { searchTest, searchWords } from "../common/address.js";
import { box, element, hint, meter, panel, span } from "../common/dom.js";
import { count, share } from "../common/format.js";
import { sortableTable, table } from "../common/table.js";
import { card } from "./card.js";
import { currentRoutine, placeLink, placeText, routineLink } from "./links.js";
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
  return run.routines.filter(({ name, place }) => matches(name, placeText(place)));
}

/** Those that match a search but have no row, with the figures of `top --inline`. @param {Run} run */
export function inlinedPanel(run) {
  const matches = searchTest();
  const metric = currentMetric(run);
  const rows = searchWords() ? run.inlined.filter(({ name }) => matches(name)) : [];
  if (rows.length === 0 || metric.part === PART.calls) return null;
  /** @type {Column<Run["inlined"][number]>[]} */
  const columns = [
    { title: "Function", kind: "name", cell: (row) => row.name },
    ...costColumns("Self", metric, (/** @type {{self: Cost}} */ row) => row.self),
    { title: "Source", kind: "place", cell: (row) => row.place && placeLink(row.place) },
  ];
  return panel(
    "Inlined functions",
    hint("Their cost is a part of their callers'. With --inline they have rows of their own."),
    table(columns, rows),
  );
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
  const [routines, inlined] = [matchingRoutines(run), inlinedPanel(run)];
  const rows = sortableTable("sort", columns, routines, options);
  rows.querySelector(".current")?.classList.add("reveal");
  return [
    box(
      "with-card",
      box(
        "stack",
        (routines.length > 0 || !inlined) && panel(`Functions by ${metric.name}`, rows),
        inlined,
      ),
      element(
        "aside",
        {},
        card(run) ?? panel("Function", hint("Choose one to see its callers and callees.")),
      ),
    ),
  ];
}
