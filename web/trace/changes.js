// What got slower or faster since the run that --base names.
import { searchTest, selected } from "../common/address.js";
import { box, hint, panel, span, tile, wrapping } from "../common/dom.js";
import { count } from "../common/format.js";
import { link } from "../common/shell.js";
import { sortableTable, table } from "../common/table.js";
import { flameGraph } from "./flame.js";
import { placeLink, placeText, routineLink } from "./links.js";
import { metricNamed } from "./metric.js";
import { idleRoutine } from "./model.js";
import { Reader } from "./reader.js";
import { textOf } from "./summary.js";

/** @import { Column } from "../common/table.js" */
/** @import { BaseData } from "./data.js" */
/** @import { Frame, Routine, Run } from "./model.js" */
/** @import { Change } from "./reader.js" */
/** @typedef {Change & {name: string, calls: (number | null)[], routine?: Routine}} Delta */

const CHANGE_FLAME_LIMITS = { rows: 24, callers: 4 };
const CHANGED_ROWS = 25;

/** @param {Run} run @param {number | null} figure */
function showCompared(run, figure) {
  const unit = run.data.base?.unit;
  return figure !== null && unit === "time" ? metricNamed(run, unit).show(figure) : count(figure);
}

/** @param {number} growth */
function signOf(growth) {
  return growth > 0 ? "+" : growth < 0 ? "-" : "";
}

/** @param {Run} run @param {number} growth */
export function showGrowth(run, growth) {
  return signOf(growth) + showCompared(run, Math.abs(growth));
}

/** @param {number} growth @param {string} text */
function colored(growth, text) {
  return span(growth > 0 ? "slower" : growth < 0 ? "faster" : "faint", text);
}

/** @param {Run} run @returns {Column<Change>[]} */
function changeColumns(run) {
  /** @param {string} title @param {number} side @returns {Column<Change>} */
  const figure = (title, side) => ({
    title,
    value: ({ sides }) => sides[side] ?? -1,
    cell: ({ sides }) => showCompared(run, sides[side]),
  });
  return [
    {
      title: "Self change",
      value: ({ growth }) => Math.abs(growth),
      cell: ({ growth }) => colored(growth, showGrowth(run, growth)),
    },
    {
      title: "%",
      value: ({ growth, sides }) => growth / (sides[0] || Number.EPSILON),
      cell: ({ growth, relative }) => colored(growth, relative),
    },
    figure("Old", 0),
    figure("New", 1),
  ];
}

/** @param {Run} run @param {BaseData} base */
function deltasOf(run, { functions, links }) {
  /** @type {Delta[]} */
  const deltas = functions.map((items) => {
    const row = new Reader(run.data, items);
    const [name, change] = [row.string(), row.change()];
    return { name, ...change, calls: [row.optionalNumber(), row.optionalNumber()] };
  });
  for (let at = 0; at < links.length; at += 2) {
    if (deltas[links[at]]) deltas[links[at]].routine = run.routines[links[at + 1]];
  }
  // The comparison numbers namesakes in its own order, but a number must mean one function in all views.
  for (const delta of deltas.filter(({ name }) => / #\d+$/.test(name))) {
    delta.name = delta.routine?.name ?? delta.name.replace(/#(\d+)$/, "(other instance $1)");
  }
  return deltas;
}

/** @param {Run} run @param {Delta[]} deltas */
function changedFunctions(run, deltas) {
  const matches = searchTest();
  /** @param {Delta} delta */
  const named = ({ name, routine }) => {
    const made = routine && routineLink(routine, { view: "functions" });
    made?.replaceChildren(...wrapping(name));
    return made ?? wrapping(name);
  };
  /** @type {Column<Delta>[]} */
  const columns = [
    { title: "Function", kind: "name", value: (row) => row.name, cell: named },
    ...changeColumns(run),
    {
      title: "Total change",
      value: ({ totalGrowth }) => Math.abs(totalGrowth ?? 0),
      cell: ({ totalGrowth: growth }) =>
        growth !== null && colored(growth, showGrowth(run, growth)),
    },
    {
      title: "Calls",
      value: ({ calls }) => Math.abs(Number(calls[1]) - Number(calls[0])),
      cell: ({ calls }) => (calls[0] === calls[1] ? count(calls[1]) : calls.map(count).join(" → ")),
    },
  ];
  const rows = deltas.filter(
    ({ name, growth, totalGrowth, calls }) =>
      (growth || totalGrowth || calls[0] !== calls[1]) && matches(name),
  );
  return sortableTable("order", columns, rows, { usual: "Self change", first: CHANGED_ROWS });
}

/** @param {Run} run */
function changedLines(run) {
  const matches = searchTest();
  const rows = run.files
    .flatMap((file) => [...file.lines.values()])
    .flatMap((line) => (line.change?.growth ? [{ line, ...line.change }] : []))
    .filter(({ line }) => matches(line.scope, placeText(line), textOf(line)))
    .sort((a, b) => Math.abs(b.growth) - Math.abs(a.growth));
  /** @type {Column<(typeof rows)[number]>[]} */
  const columns = [
    { title: "Line", kind: "place", cell: ({ line }) => placeLink(line) },
    {
      title: "",
      kind: "name text",
      cell: ({ line, last }) => (last ? `all of ${line.scope}, which was edited` : textOf(line)),
    },
    ...changeColumns(run),
  ];
  return table(columns, rows, { first: CHANGED_ROWS });
}

/** A frame's cost is its old and new total, and their difference. @param {BaseData} base @param {Delta[]} deltas */
function jointFrames({ flame, whole: [before, after, growth] }, deltas) {
  const routines = [...deltas.map(({ name }) => name), "(pruned)"].map((name) => idleRoutine(name));
  /** @type {Frame[]} */
  const frames = [];
  /** @param {Routine} routine @param {Frame | null} parent @param {number[]} cost */
  const add = (routine, parent, cost) => {
    const frame = { index: frames.length, routine, parent, children: [], cost, shares: [] };
    parent?.children.push(frame);
    frames.push(frame);
  };
  add(idleRoutine("all"), null, [before, after, growth]);
  for (let at = 0; at < flame.length; at += 5) {
    add(routines[flame[at]], frames[flame[at + 1]], flame.slice(at + 2, at + 5));
  }
  return frames;
}

/** @param {Run} run @param {BaseData} base @param {Delta[]} deltas */
function changedStacks(run, base, deltas) {
  const frames = jointFrames(base, deltas);
  const side = selected("widths") === "old" ? 0 : 1;
  const root = frames[Number(selected("stack"))] ?? frames[0];
  const graph = flameGraph(root, side, CHANGE_FLAME_LIMITS, ({ index, cost }) => {
    const [total, growth] = [cost.slice(0, 2), cost[2]];
    const strength = Math.sqrt(Math.abs(growth) / Math.max(...total, 1));
    return {
      changes: { stack: index || null },
      figures: `${base.unit}: ${total.map((figure) => showCompared(run, figure)).join(" → ")} (${showGrowth(run, growth)})`,
      color: growth ? `hsl(${growth > 0 ? 4 : 212} 90% ${92 - 28 * strength}%)` : "#dedbd5",
    };
  });
  const other = link(
    { widths: side ? "old" : null, stack: null },
    side ? "Show the old run, with what is gone" : "Show the new run",
  );
  other.dataset.key = "widths";
  const help = hint(
    `Frames are as wide as in the ${side ? "new" : "old"} run. Red ones got slower, blue ones faster. `,
    other,
    root.parent && " · ",
    root.parent && link({ stack: null }, "Zoom out"),
  );
  return panel("Stacks", help, graph);
}

/** @param {Run} run @param {BaseData} base */
export function changesView(run, base) {
  const deltas = deltasOf(run, base);
  const [before, after, growth, relative] = base.whole;
  const verdict = tile(
    showGrowth(run, growth),
    growth ? `${growth > 0 ? "slower" : "faster"} ${relative && `(${relative})`}` : "no change",
  );
  if (growth) verdict.classList.add(growth > 0 ? "slower" : "faster");
  return [
    box(
      "panel tiles headline",
      tile(showCompared(run, before), `${base.unit} before (${base.name})`),
      tile(showCompared(run, after), `${base.unit} now`),
      verdict,
    ),
    run.hasStacks && changedStacks(run, base, deltas),
    panel("Functions that changed", changedFunctions(run, deltas)),
    base.lines.length > 0 && panel("Lines that changed most", changedLines(run)),
  ];
}
