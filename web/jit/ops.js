// Bytecodes, each with the ops that it became.
import { box, span } from "../common/dom.js";
import { count, sumOf } from "../common/format.js";
import { traceLink } from "./links.js";

/** @import { Log, Op, Step } from "./data.js" */

/** The traces that start at a guard of this one, by the guard's descr. @param {Log} log @param {number} trace */
export function bridgesOf(log, trace) {
  return new Map(
    log.traces.flatMap(({ parent, guardDescr }, index) =>
      parent === trace ? [[guardDescr, index]] : [],
    ),
  );
}

/** @param {Log} log @param {Map<string, number>} bridges @param {Op} op */
function opLine(log, bridges, [role, result, name, args, descr]) {
  const bridge = role === "guard" ? bridges.get(descr) : undefined;
  const failures = bridge === undefined ? null : log.traces[bridge].entries;
  return box(
    "op",
    result !== "?" && `${result} = `,
    span(role, name),
    `(${args.replaceAll(",", ", ")})  `,
    role !== "guard" && span("faint", descr),
    bridge !== undefined &&
      span(
        "failure",
        failures !== null && `failures: ${count(failures)} `,
        "→ ",
        traceLink(log, bridge),
      ),
  );
}

/** @param {Log} log @param {Map<string, number>} bridges @param {Step[]} steps */
export function bytecodeLines(log, bridges, steps) {
  return steps.flatMap(([position, , , ...ops]) => {
    const { offset = -1, opcode = "" } = position === null ? {} : log.positions[position];
    return [
      opcode && box("bytecode", offset >= 0 && `${offset} `, opcode),
      ...ops.map((op) => opLine(log, bridges, op)),
    ];
  });
}

/** @param {Step[]} steps */
export function opCount(steps) {
  return sumOf(steps, ([, , , ...ops]) => ops.length);
}

/** Splits a trace's steps where the Python line changes, and after a label. @param {Step[]} steps */
export function stepsByLine(steps) {
  /** @type {Step[][]} */
  const groups = [];
  for (const step of steps) {
    if (step[2]) groups.push([]);
    groups[groups.length - 1].push(step);
  }
  return groups;
}

/** The last label stands before a loop's body. @param {Step[]} steps */
export function hasLabel(steps) {
  return steps.some(([, , , ...ops]) => ops.some(([role]) => role === "label"));
}
