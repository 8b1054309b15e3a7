// What got slower or faster since the run that --base names.
import { searchTest, selected } from "../common/address.js";
import { box, hint, panel, span, tile } from "../common/dom.js";
import { count, share } from "../common/format.js";
import { link } from "../common/shell.js";
import { sortableTable, table } from "../common/table.js";
import { flameGraph } from "./flame.js";
import { placeLink, placeText, routineLink } from "./links.js";
import { metricNamed } from "./metric.js";
import { idleRoutine } from "./model.js";
import { textOf } from "./summary.js";

/** @import { Column } from "../common/table.js" */
/** @import { BaseData } from "./data.js" */
/** @import { Change, Frame, OldAndNew, Routine, Run } from "./model.js" */
/** @typedef {Change & {name: string, calls: OldAndNew, routine?: Routine}} Delta */

const CHANGE_FLAME_ROWS = 20;
const CHANGED_LINES = 25;

/** @param {OldAndNew} figures */
export function growthOf([before, after]) {
  return (after ?? 0) - (before ?? 0);
}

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

/** @param {OldAndNew} figures */
function relativeGrowth([before, after]) {
  if (!before || after === null) return after === null ? "gone" : after ? "new" : "";
  return signOf(after - before) + share(Math.abs(after - before), before);
}

/** @param {number} growth @param {string} text */
function colored(growth, text) {
  return span(growth > 0 ? "slower" : growth < 0 ? "faster" : "faint", text);
}

/** @template Row @param {Run} run @param {(row: Row) => Change} changeOf @returns {Column<Row>[]} */
function changeColumns(run, changeOf) {
  const growth = (/** @type {Row} */ row) => growthOf(changeOf(row).self);
  /** @param {string} title @param {number} side @returns {Column<Row>} */
  const figure = (title, side) => ({
    title,
    value: (row) => changeOf(row).self[side] ?? -1,
    cell: (row) => showCompared(run, changeOf(row).self[side]),
  });
  return [
    {
      title: "Self change",
      value: (row) => Math.abs(growth(row)),
      cell: (row) => colored(growth(row), showGrowth(run, growth(row))),
    },
    {
      title: "%",
      value: (row) => growth(row) / (changeOf(row).self[0] || Number.EPSILON),
      cell: (row) => colored(growth(row), relativeGrowth(changeOf(row).self)),
    },
    figure("Old", 0),
    figure("New", 1),
  ];
}

/** @param {Run} run @param {BaseData} base */
function deltasOf(run, { functions, links }) {
  /** @type {Delta[]} */
  const deltas = functions.map(([name, ...row]) => {
    return { name, self: row.slice(0, 2), total: row.slice(2, 4), calls: row.slice(4) };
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
    made?.replaceChildren(name);
    return made ?? name;
  };
  /** @type {Column<Delta>[]} */
  const columns = [
    { title: "Function", kind: "name", value: (row) => row.name, cell: named },
    ...changeColumns(run, (/** @type {Delta} */ row) => row),
    {
      title: "Total change",
      value: ({ total }) => Math.abs(growthOf(total)),
      cell: ({ total }) =>
        total[1] !== null && colored(growthOf(total), showGrowth(run, growthOf(total))),
    },
    {
      title: "Calls",
      value: ({ calls }) => Math.abs(growthOf(calls)),
      cell: ({ calls }) => (growthOf(calls) ? calls.map(count).join(" → ") : count(calls[1])),
    },
  ];
  const rows = deltas.filter(
    ({ name, self, total, calls }) => [self, total, calls].some(growthOf) && matches(name),
  );
  return sortableTable("order", columns, rows, { usual: "Self change" });
}

/** @param {Run} run */
function changedLines(run) {
  const matches = searchTest();
  const rows = run.files
    .flatMap((file) => [...file.lines.values()])
    .flatMap((line) =>
      line.change && growthOf(line.change.self) ? [{ line, ...line.change }] : [],
    )
    .filter(({ line }) => matches(line.scope, placeText(line), textOf(line)))
    .sort((a, b) => Math.abs(growthOf(b.self)) - Math.abs(growthOf(a.self)));
  return table(
    [
      { title: "Line", kind: "place", cell: ({ line }) => placeLink(line) },
      { title: "", kind: "name text", cell: ({ line }) => textOf(line) },
      ...changeColumns(run, (/** @type {Change} */ row) => row),
    ],
    rows.slice(0, CHANGED_LINES),
  );
}

/** A frame's total is the old and the new one. @param {BaseData} base @param {Delta[]} deltas */
function jointFrames({ flame, whole }, deltas) {
  const routines = [...deltas.map(({ name }) => name), "(pruned)"].map((name) => idleRoutine(name));
  /** @type {Frame[]} */
  const frames = [
    { index: 0, routine: idleRoutine("all"), parent: null, children: [], total: whole },
  ];
  for (let at = 0; at < flame.length; at += 4) {
    const [routine, parent] = [routines[flame[at]], frames[flame[at + 1]]];
    const frame = {
      index: frames.length,
      routine,
      parent,
      children: [],
      total: flame.slice(at + 2, at + 4),
    };
    parent.children.push(frame);
    frames.push(frame);
  }
  return frames;
}

/** @param {Run} run @param {BaseData} base @param {Delta[]} deltas */
function changedStacks(run, base, deltas) {
  const frames = jointFrames(base, deltas);
  const side = selected("widths") === "old" ? 0 : 1;
  const root = frames[Number(selected("stack"))] ?? frames[0];
  const graph = flameGraph(root, side, CHANGE_FLAME_ROWS, ({ index, total }) => {
    const growth = growthOf(total);
    const strength = Math.sqrt(Math.abs(growth) / Math.max(...total, 1));
    return {
      changes: { stack: index || null },
      figures: `${base.unit}: ${total.map((figure) => showCompared(run, figure)).join(" → ")} (${showGrowth(run, growth)})`,
      color: growth ? `hsl(${growth > 0 ? 4 : 212} 90% ${90 - 26 * strength}%)` : "#dedbd5",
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
  const growth = growthOf(base.whole);
  const verdict = tile(
    showGrowth(run, growth),
    growth ? `${growth > 0 ? "slower" : "faster"}, ${relativeGrowth(base.whole)}` : "no change",
  );
  if (growth) verdict.classList.add(growth > 0 ? "slower" : "faster");
  return [
    box(
      "panel tiles headline",
      tile(showCompared(run, base.whole[0]), `${base.unit} before (${base.name})`),
      tile(showCompared(run, base.whole[1]), `${base.unit} now`),
      verdict,
    ),
    run.data.kind !== "samples" && changedStacks(run, base, deltas),
    panel("Functions that changed", changedFunctions(run, deltas)),
    base.lines.length > 0 &&
      panel(
        "Lines that changed most",
        hint(
          "Lines are matched by their numbers, so those below an edit are compared with others.",
        ),
        changedLines(run),
      ),
  ];
}
