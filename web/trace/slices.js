// Turns each hart's changes of stack into lanes of calls: one lane for each task and each handler.
// A call stays whole while another lane runs.

/** @import { Routine, Run } from "./model.js" */

/** @typedef {{start: number, end: number}} Stretch from the timeline's origin */
/** @typedef {Stretch & {routine: Routine, ran: number}} Call `ran` leaves out the other lanes */

/**
 * @typedef {object} Lane
 * @property {number} hart
 * @property {string} name of the task or handler
 * @property {boolean} isHandler
 * @property {Call[][]} rows by depth
 * @property {Stretch[]} stays when it ran
 * @property {Call[]} open while it is built
 */

/** @typedef {{owner: number, path: Routine[]}} Stack its outermost frames */

export const TIMELINE_ROWS = 40;

/** @type {WeakMap<Run, Lane[]>} */
const builtLanes = new WeakMap();

/** @param {Run} run @returns {(number: number) => Stack} */
function stackReader({ data, routines }) {
  const { stacks, owners } = data.timeline;
  /** @type {Stack[]} */
  const known = [{ owner: 0, path: [] }];
  return (number) => {
    const unknown = [];
    for (; !known[number]; number = stacks[2 * number - 1]) unknown.push(number);
    let stack = known[number];
    for (const each of unknown.reverse()) {
      const { owner, path } = stack;
      if (path.length < TIMELINE_ROWS) {
        const routine = routines[stacks[2 * each - 2]];
        stack = { owner: path.length ? owner : owners[each - 1], path: [...path, routine] };
      }
      known[each] = stack;
    }
    return stack;
  };
}

/** @param {Lane} lane @param {Routine[]} path @param {number} start @param {number} end */
function addStay({ rows, stays, open }, path, start, end) {
  let shared = 0;
  while (shared < path.length && path[shared] === open[shared]?.routine) shared++;
  open.length = shared;
  for (let depth = shared; depth < path.length; depth++) {
    (rows[depth] ??= []).push((open[depth] = { routine: path[depth], start, end, ran: 0 }));
  }
  for (const call of open) [call.end, call.ran] = [end, call.ran + end - start];
  const last = stays.at(-1);
  if (last?.end === start) last.end = end;
  else stays.push({ start, end });
}

/** @param {Run} run @param {number[]} track @param {(number: number) => Stack} stackOf */
function lanesOfHart({ data }, [hart, ...changes], stackOf) {
  const { step, tasks } = data.timeline;
  /** @type {Map<Routine | number, Lane>} */
  const lanes = new Map();
  /** The handlers that have not returned, the innermost last. @type {Lane[]} */
  const handlers = [];
  for (let at = 0, now = 0; at + 2 < changes.length; at += 2) {
    now += changes[at] * step;
    const { owner, path } = stackOf(changes[at + 1]);
    if (path.length === 0) {
      for (const lane of lanes.values()) lane.open.length = 0;
      continue;
    }
    const isHandler = owner < 0;
    const key = isHandler ? path[0] : owner;
    const name = (!isHandler && tasks[owner]) || path[0].name;
    const lane = lanes.get(key) ?? { hart, name, isHandler, rows: [], stays: [], open: [] };
    lanes.set(key, lane);
    if (isHandler && !handlers.includes(lane)) handlers.push(lane);
    for (const ended of handlers.splice(handlers.indexOf(lane) + 1)) ended.open.length = 0;
    addStay(lane, path, now, now + changes[at + 2] * step);
  }
  return [...lanes.values()].sort((a, b) => Number(a.isHandler) - Number(b.isHandler));
}

/** By hart; its tasks come before its handlers. @param {Run} run */
export function lanesOf(run) {
  let lanes = builtLanes.get(run);
  if (!lanes) {
    const stackOf = stackReader(run);
    lanes = run.data.timeline.tracks.flatMap((track) => lanesOfHart(run, track, stackOf));
    builtLanes.set(
      run,
      lanes.sort((a, b) => a.hart - b.hart),
    );
  }
  return lanes;
}
