// Turns a track's changes of stack into slices: one for each unbroken stay of a frame.

/** @import { Routine, Run } from "./model.js" */

/** @typedef {{routine: Routine, start: number, end: number}} Slice from the timeline's origin */
/** @typedef {{hart: number, rows: Slice[][], end: number}} Track */

export const TIMELINE_ROWS = 40;

/** @param {Run} run @returns {Track[]} */
export function buildTracks({ data, routines }) {
  const { stacks, tracks, step } = data.timeline;
  /** Each stack's outermost frames. @type {Routine[][]} */
  const paths = [[]];
  /** @param {number} stack */
  const pathOf = (stack) => {
    const unknown = [];
    for (; !paths[stack]; stack = stacks[2 * stack - 1]) unknown.push(stack);
    let path = paths[stack];
    for (const each of unknown.reverse()) {
      path = paths[each] =
        path.length < TIMELINE_ROWS ? [...path, routines[stacks[2 * each - 2]]] : path;
    }
    return path;
  };

  const built = tracks.map(([hart, ...changes]) => {
    /** @type {Slice[][]} */
    const rows = [];
    let before = paths[0];
    let now = 0;
    for (let at = 0; at < changes.length; at += 2) {
      now += changes[at] * step;
      const path = pathOf(changes[at + 1]);
      let shared = 0;
      while (shared < path.length && path[shared] === before[shared]) shared++;
      for (const row of rows.slice(shared, before.length)) row[row.length - 1].end = now;
      for (let depth = shared; depth < path.length; depth++) {
        (rows[depth] ??= []).push({ routine: path[depth], start: now, end: now });
      }
      before = path;
    }
    return { hart, rows, end: now };
  });
  return built.filter(({ rows }) => rows.length > 0).sort((a, b) => a.hart - b.hart);
}
