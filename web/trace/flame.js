import { searchTest, selected } from "../common/address.js";
import { box, element, hint, panel } from "../common/dom.js";
import { share } from "../common/format.js";
import { link } from "../common/shell.js";
import { card } from "./card.js";
import { colorOf, currentRoutine, selecting } from "./links.js";
import { currentMetric } from "./metric.js";

/** @import { Frame, Run } from "./model.js" */
/** @typedef {{frame: Frame, left: number, width: number}} Bar its place, as parts of the width */

const NARROWEST_BAR = 0.002;
const CALLERS_SHOWN = 12; // above the frame that is zoomed to
const FLAME_ROWS = 100;

/** @param {Frame} root @param {number} part @param {number} rowLimit */
function layOutFlame(root, part, rowLimit) {
  /** @type {Bar[][]} */
  const rows = [];
  for (let frame = root.parent; frame && rows.length < CALLERS_SHOWN; frame = frame.parent) {
    rows.unshift([{ frame, left: 0, width: 1 }]);
  }
  let row = [{ frame: root, left: 0, width: 1 }];
  while (row.length > 0 && rows.length < rowLimit) {
    rows.push(row);
    row = row.flatMap(({ frame: caller, left }) =>
      caller.children.flatMap((frame) => {
        const width = frame.total[part] / root.total[part];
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
  if (!(bar instanceof HTMLElement)) return;
  /** @param {Element | null | undefined} row */
  const overlapping = (row) =>
    [...(row?.querySelectorAll("a") ?? [])].find(
      (other) =>
        other.offsetLeft + other.offsetWidth > bar.offsetLeft + 1 &&
        other.offsetLeft < bar.offsetLeft + bar.offsetWidth - 1,
    );
  const next = {
    ArrowLeft: bar.previousElementSibling,
    ArrowRight: bar.nextElementSibling,
    ArrowUp: overlapping(bar.parentElement?.previousElementSibling),
    ArrowDown: overlapping(bar.parentElement?.nextElementSibling),
  }[event.key];
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}

/** @param {Run} run @param {Frame} root @param {number} rowLimit */
export function flameGraph(run, root, rowLimit) {
  const metric = currentMetric(run);
  const current = currentRoutine(run);
  const matches = searchTest();
  /** @param {Bar} bar */
  const drawBar = ({ frame, left, width }) => {
    const { routine, index, total } = frame;
    const changes = { zoom: index || null, ...selecting(index ? routine : undefined) };
    const bar = link({ view: "flame", ...changes }, width > 0.015 && routine.name);
    const value = total[metric.part];
    bar.title = `${routine.name}\n${metric.name}: ${metric.show(value)} (${share(value, metric.whole)})`;
    bar.style.cssText = `left:${100 * left}%;width:${100 * width}%`;
    if (index) bar.style.backgroundColor = colorOf(routine);
    bar.classList.toggle("dim", index < root.index || !matches(routine.name));
    bar.classList.toggle("current", routine === current);
    bar.tabIndex = frame === root ? 0 : -1;
    bar.dataset.key = `frame ${index}`;
    return bar;
  };
  const { rows, isCut } = layOutFlame(root, metric.part, rowLimit);
  const graph = element(
    "div",
    { class: "flame", role: "group", "aria-label": "Flame graph" },
    rows.map((row) => box("flame-row", row.map(drawBar))),
  );
  graph.addEventListener("keydown", moveInFlame);
  return [graph, isCut && hint("The stacks go deeper. Zoom to a frame to see below it.")];
}

/** What the stacks with a matching frame cost, each counted once. @param {Run} run @param {number} part */
function matchingCost(run, part) {
  const matches = searchTest();
  const matching = new Set(run.routines.filter(({ name }) => matches(name)));
  let sum = 0;
  const pending = [run.frames[0]];
  for (let frame; (frame = pending.pop());) {
    if (matching.has(frame.routine)) sum += frame.total[part];
    else for (const child of frame.children) pending.push(child);
  }
  return sum;
}

/** @param {Run} run */
export function flameView(run) {
  const metric = currentMetric(run);
  const root = run.frames[Number(selected("zoom"))] ?? run.frames[0];
  const help = hint(
    selected("search")
      ? `Stacks that match: ${run.data.isPruned ? "at least " : ""}${share(matchingCost(run, metric.part), metric.whole)} of the ${metric.name}. `
      : `Callees hang below their callers, as wide as their ${metric.name}. Click a frame to zoom. `,
    root.parent && link({ zoom: null }, "Zoom out"),
  );
  return [panel("Flame graph", help, flameGraph(run, root, FLAME_ROWS)), card(run)];
}
