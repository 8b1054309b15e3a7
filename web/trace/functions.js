import { searchTest, searchWords } from "../common/address.js";
import { box, element, hint, meter, panel, span, wrapping } from "../common/dom.js";
import { count } from "../common/format.js";
import { sortableTable, table } from "../common/table.js";
import { card } from "./card.js";
import { currentRoutine, placeLink, placeText, routineLink } from "./links.js";
import { PART, currentMetric } from "./metric.js";

/** @import { Column } from "../common/table.js" */
/** @import { Metric } from "./metric.js" */
/** @import { Routine, Run } from "./model.js" */
/** @import { Portion } from "./reader.js" */

/**
 * A figure and its share of the run.
 * @template Row
 * @param {string} title @param {Metric} metric @param {(row: Row) => Portion} portionOf
 * @returns {Column<Row>[]}
 */
export function costColumns(title, { part, whole, show }, portionOf) {
  const value = (/** @type {Row} */ row) => portionOf(row).cost[part];
  return [
    { title, value, cell: (row) => show(value(row)) },
    {
      title: `${title} %`,
      kind: "number share",
      value,
      cell: (row) => meter(value(row), whole, portionOf(row).shares[part]),
    },
  ];
}

/** @param {Run} run */
export function matchingRoutines(run) {
  const [matches, words] = [searchTest(), searchWords()];
  // A mere word would match the template arguments of many others.
  const isPasted = (fullName = "") => /[<(]/.test(words) && matches(fullName);
  return run.routines.filter(
    ({ name, place, fullName }) => matches(name, placeText(place)) || isPasted(fullName),
  );
}

/** Those that match a search but have no row, with the figures of `top --inline`. @param {Run} run */
export function inlinedPanel(run) {
  const matches = searchTest();
  const metric = currentMetric(run);
  const rows = searchWords() ? run.inlined.filter(({ name }) => matches(name)) : [];
  if (rows.length === 0 || metric.part === PART.calls) return null;
  /** @type {Column<Run["inlined"][number]>[]} */
  const columns = [
    { title: "Function", kind: "name", cell: (row) => wrapping(row.name) },
    ...costColumns("Self", metric, (/** @type {{self: Portion}} */ row) => row.self),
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
    columns.push({ title: "IPC", value: (row) => Number(row.ipc), cell: (row) => row.ipc });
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
  const chosen = card(run);
  const help = hint("Choose one to see its callers and callees.");
  return [
    box(
      "with-card",
      box(
        "stack",
        (routines.length > 0 || !inlined) && panel(`Functions by ${metric.name}`, help, rows),
        inlined,
      ),
      chosen && element("aside", {}, chosen),
    ),
  ];
}
