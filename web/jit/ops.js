// Bytecodes, each with the ops that it became.
import { selected } from "../common/address.js";
import { box, span } from "../common/dom.js";
import { count } from "../common/format.js";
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

/** @param {Log} log @param {Map<string, number>} bridges @param {Op} op @param {boolean} isCurrent */
function opLine(log, bridges, [role, result, name, args, descr, failures], isCurrent) {
  const bridge = role === "guard" ? bridges.get(descr) : undefined;
  return box(
    isCurrent ? "op current" : "op",
    result !== "?" && `${result} = `,
    span(role, name),
    `(${args.replaceAll(",", ", ")})  `,
    role !== "guard" && span("faint", descr),
    (Boolean(failures) || bridge !== undefined) &&
      span(
        "failure",
        failures ? `failures: ${count(failures)} ` : "",
        bridge !== undefined && ["→ ", traceLink(log, bridge)],
      ),
  );
}

/** @param {Step} step @param {number} op */
export function holdsOp([, first, ...ops], op) {
  return first <= op && op < first + ops.length;
}

/** @param {Log} log @param {Map<string, number>} bridges @param {Step[]} steps */
export function bytecodeLines(log, bridges, steps) {
  const current = Number(selected("op") || NaN);
  return steps.flatMap(([position, first, ...ops]) => {
    const { offset = -1, opcode = "" } = position === null ? {} : log.positions[position];
    return [
      opcode && box("bytecode", offset >= 0 && `${offset} `, opcode),
      ...ops.map((op, index) => opLine(log, bridges, op, first + index === current)),
    ];
  });
}
