import { searchTest, searchWords, selected } from "../common/address.js";
import { box, element, hint, panel } from "../common/dom.js";
import { fitName, share } from "../common/format.js";
import { link } from "../common/shell.js";
import { card } from "./card.js";
import { colorOf, currentRoutine, selecting } from "./links.js";
import { currentMetric } from "./metric.js";

/** @import { Changes } from "../common/address.js" */
/** @import { Frame, Routine, Run } from "./model.js" */
/** @typedef {{frame: Frame, left: number, width: number}} Bar its place, as parts of the width */
/** @typedef {{rows: number, callers: number}} FlameLimits the callers are above the root */

const NARROWEST_BAR = 0.002;
const FLAME_LIMITS = { rows: 100, callers: 12 };
const ROWS_IN_VIEW = 16;
const VISIBLE_SHARE = 0.02;
const [PAGE_MARGINS, LETTER_WIDTH] = [80, 6.7]; // pixels

/** @param {Frame} root @param {number} part @param {FlameLimits} limits */
function layOutFlame(root, part, limits) {
  /** @type {Bar[][]} */
  const rows = [];
  for (let frame = root.parent; frame && rows.length < limits.callers; frame = frame.parent) {
    rows.unshift([{ frame, left: 0, width: 1 }]);
  }
  let row = [{ frame: root, left: 0, width: 1 }];
  while (row.length > 0 && rows.length < limits.rows) {
    rows.push(row);
    row = row.flatMap(({ frame: caller, left }) =>
      caller.children.flatMap((frame) => {
        const width = frame.cost[part] / root.cost[part];
        left += width;
        return width >= NARROWEST_BAR ? [{ frame, left: left - width, width }] : [];
      }),
    );
  }
  return { rows, isCut: row.length > 0 };
}

/** The graph is one tab stop, and the arrow keys move inside it. @param {KeyboardEvent} event */
function moveInFlame(event) {
  const bar = event.target;
  if (!(bar instanceof HTMLElement) || !event.key.startsWith("Arrow")) return;
  const graph = bar.closest(".flame");
  const next = {
    ArrowLeft: bar.previousElementSibling,
    ArrowRight: bar.nextElementSibling,
    ArrowUp: graph?.querySelector(`[data-key="${bar.dataset.caller}"]`),
    ArrowDown: graph?.querySelector(`[data-caller="${bar.dataset.key}"]`),
  }[event.key];
  event.preventDefault();
  if (next instanceof HTMLElement) next.focus();
}

/**
 * @param {Frame} root @param {number} part of the frames' totals, which gives their widths
 * @param {FlameLimits} limits
 * @param {(frame: Frame) => {changes: Changes, figures: string, color: string, isCurrent?: boolean}} describe
 */
export function flameGraph(root, part, limits, describe) {
  const matches = searchTest();
  /** @param {Bar} bar */
  const drawBar = ({ frame, left, width }) => {
    const { routine, index, parent } = frame;
    const { changes, figures, color, isCurrent } = describe(frame);
    const room = (width * (innerWidth - PAGE_MARGINS)) / LETTER_WIDTH - 1;
    const bar = link(changes, room > 2 && fitName(routine.name, room));
    bar.title = bar.ariaLabel = `${routine.name}\n${figures}`;
    bar.style.cssText = `left:${100 * left}%;width:${100 * width}%`;
    if (index) bar.style.backgroundColor = color;
    bar.classList.toggle("dim", index < root.index || !matches(routine.name));
    bar.classList.toggle("current", Boolean(isCurrent));
    bar.tabIndex = frame === root ? 0 : -1;
    bar.dataset.key = `frame ${index}`;
    if (parent) bar.dataset.caller = `frame ${parent.index}`;
    return bar;
  };
  const { rows, isCut } = layOutFlame(root, part, limits);
  const graph = element(
    "div",
    { class: "flame", role: "group", "aria-label": "Flame graph" },
    rows.map((row) => box("flame-row", row.map(drawBar))),
  );
  graph.addEventListener("keydown", moveInFlame);
  return [graph, isCut && hint("The stacks go deeper. Zoom to a frame to see below it.")];
}

/** @param {Run} run @param {Frame} root @param {FlameLimits} limits */
export function costGraph(run, root, limits) {
  const { name, part, show } = currentMetric(run);
  const current = currentRoutine(run);
  return flameGraph(root, part, limits, ({ routine, index, cost, shares }) => ({
    changes: { view: "flame", zoom: index || null, ...selecting(index ? routine : undefined) },
    figures: `${name}: ${show(cost[part])} (${shares[part]})`,
    color: colorOf(routine),
    isCurrent: routine === current,
  }));
}

/**
 * For each function that has a frame, where to zoom to see its widest; null if no zoom is needed.
 * @param {Run} run
 */
export function zoomsToRoutines(run) {
  const { part, whole } = currentMetric(run);
  /** @type {Map<Routine, Frame>} */
  const widest = new Map();
  for (const frame of run.frames) {
    const before = widest.get(frame.routine)?.cost[part] ?? 0;
    if (frame.cost[part] > before) widest.set(frame.routine, frame);
  }
  /** @param {Frame} frame */
  const isInView = (frame) => {
    let depth = 0;
    for (let above = frame.parent; above && depth < ROWS_IN_VIEW; above = above.parent) depth++;
    return depth < ROWS_IN_VIEW && frame.cost[part] >= VISIBLE_SHARE * whole;
  };
  return new Map([...widest].map(([it, frame]) => [it, isInView(frame) ? null : frame.index]));
}

/** What the stacks with a matching frame cost, each counted once. @param {Run} run @param {number} part */
function matchingCost(run, part) {
  const matches = searchTest();
  const matching = new Set(run.routines.filter(({ name }) => matches(name)));
  let sum = 0;
  const pending = [run.frames[0]];
  for (let frame; (frame = pending.pop());) {
    if (matching.has(frame.routine)) sum += frame.cost[part];
    else for (const child of frame.children) pending.push(child);
  }
  return sum;
}

/** @param {Run} run */
export function flameView(run) {
  const metric = currentMetric(run);
  const root = run.frames[Number(selected("zoom"))] ?? run.frames[0];
  const help = hint(
    searchWords()
      ? `Stacks that match: ${run.data.isPruned ? "at least " : ""}${share(matchingCost(run, metric.part), metric.whole)} of the ${metric.name}. `
      : `Callees hang below their callers, as wide as their ${metric.name}. Click a frame to zoom. `,
    root.parent && link({ zoom: null }, "Zoom out"),
  );
  return [panel("Flame graph", help, costGraph(run, root, FLAME_LIMITS)), card(run)];
}
