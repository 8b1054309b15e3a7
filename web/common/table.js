import { go, selected } from "./address.js";
import { box, button, element, hint } from "./dom.js";
import { count } from "./format.js";

/** @import { Child } from "./dom.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child | Child[]} cell
 * @property {(row: Row) => number | string} [value] what it sorts by
 * @property {string} [kind] its class; by default "number"
 */

const ROWS_AT_A_TIME = 300;

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {Row} [current]
 * @property {number} [first] how many rows to show at first
 * @property {(row: Row) => string} [kindOf] a row's class
 * @property {(column: Column<Row>) => HTMLElement} [heading]
 */

/**
 * Long ones grow on request.
 * @template Row
 * @param {Column<Row>[]} columns @param {Row[]} rows @param {TableOptions<Row>} options
 */
export function table(columns, rows, { current, first = ROWS_AT_A_TIME, kindOf, heading } = {}) {
  if (rows.length === 0) return hint(selected("search") ? "Nothing matches the search." : "None.");
  const headings = columns.map((column) => {
    const made = heading?.(column) ?? element("th", {}, column.title);
    made.className = column.kind ?? "number";
    return made;
  });
  const body = element("tbody");
  const more = button("", () => grow());
  const grow = () => {
    const shown = body.rows.length;
    for (const row of rows.slice(shown, shown ? shown + ROWS_AT_A_TIME : first)) {
      const cells = columns.map(({ kind = "number", cell }) =>
        element("td", { class: kind }, cell(row)),
      );
      body.append(element("tr", { class: row === current ? "current" : kindOf?.(row) }, cells));
    }
    more.textContent = `Show more of the other ${count(rows.length - body.rows.length)}`;
    more.hidden = body.rows.length === rows.length;
  };
  do grow();
  while (current && body.rows.length <= rows.indexOf(current));
  const head = element("thead", {}, element("tr", {}, headings));
  return box("scrolls", element("table", {}, head, body), more);
}

/**
 * The address holds the column's title under `key`, after "-" for the reverse of its usual order.
 * @template Row
 * @param {string} key @param {Column<Row>[]} columns @param {Row[]} rows
 * @param {TableOptions<Row> & {usual: string}} options
 */
export function sortableTable(key, columns, rows, { usual, ...options }) {
  const wanted = selected(key) ?? usual;
  const choice = columns.some(({ title }) => title === wanted.replace(/^-/, "")) ? wanted : usual;
  const isReversed = choice.startsWith("-");
  const chosen = columns.find(({ title }) => title === choice.slice(Number(isReversed)));
  const value = chosen?.value ?? (() => 0);
  const sorted = rows.toSorted((left, right) => {
    const [a, b] = isReversed ? [value(right), value(left)] : [value(left), value(right)];
    return typeof a === "string" ? a.localeCompare(String(b)) : Number(b) - a;
  });

  /** @param {Column<Row>} column */
  const heading = (column) => {
    const turns = column === chosen && !isReversed;
    const sort = button(column.title, () => go({ [key]: `${turns ? "-" : ""}${column.title}` }));
    sort.dataset.key = `${key} ${column.title}`;
    const ascends = (typeof value(rows[0]) === "string") !== isReversed;
    const order = ascends ? "ascending" : "descending";
    return element("th", { "aria-sort": column === chosen && order }, sort);
  };
  return table(columns, sorted, { ...options, heading });
}
