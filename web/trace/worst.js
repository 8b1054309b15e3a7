// What `times`, `mem --stacks` and `crash` say of the run.
import { searchTest } from "../common/address.js";
import { element, hint, panel, span, wrapping } from "../common/dom.js";
import { count } from "../common/format.js";
import { link } from "../common/shell.js";
import { sortableTable } from "../common/table.js";
import { routineLink } from "./links.js";

/** @import { Child } from "../common/dom.js" */
/** @import { Column } from "../common/table.js" */
/** @import { WorstCase, WorstCases } from "./data.js" */
/** @import { Routine, Run } from "./model.js" */

/** @typedef {"calls" | "min" | "median" | "p99" | "max" | "max_at" | "period" | "jitter" | "max_wait" | "max_unfinished" | "guessed"} TimedKey */
/** @typedef {Record<TimedKey, number | null> & Record<"name" | "kind" | "cause" | "max_by", string>} Timed a row of `times -f json` */

const TIMED_ROWS = 15;
const TIMED_KINDS = [
  ["handler", "Handler", "Calls"],
  ["task", "Task", "Runs"],
  ["interrupts", "Interrupts off, longest by", "Times"],
  ["function", "Function", "Calls"],
];

/** By full name; null where several have it. @param {Run} run */
function routinesByName({ routines }) {
  /** @type {Map<string, Routine | null>} */
  const byName = new Map();
  for (const routine of routines) {
    const name = routine.fullName || routine.name;
    byName.set(name, byName.has(name) ? null : routine);
  }
  return byName;
}

/** The instruction at which the longest began. It leads there if the timeline counts alike. @param {Run} run @param {Timed} row */
function longestStart({ data }, { max, max_at: at }) {
  const { clock, origin, tracks } = data.timeline;
  if (at === null || max === null || clock !== "instructions" || tracks.length > 1)
    return count(at);
  const [start, margin] = [at - 1 - origin, Math.ceil(max / 4)];
  const shown = { from: Math.max(0, start - margin), to: start + max + margin };
  return link({ view: "timeline", function: null, call: null, ...shown }, count(at));
}

/** @param {Timed} row */
function timedRemarks({ cause, guessed, max, max_unfinished: unfinished }) {
  return [
    cause,
    guessed && `(${count(guessed)} guessed)`,
    Number(unfinished) > Number(max) && `(unfinished after ${count(unfinished)})`,
  ].flatMap((remark) => (remark ? span("faint", ` ${remark}`) : []));
}

/** @param {Run} run @param {Timed[]} rows */
function timesTables(run, rows) {
  const [byName, matches] = [routinesByName(run), searchTest()];
  /** @param {Timed} row */
  const named = (row) => {
    const routine = row.kind !== "task" && byName.get(row.name);
    const name = routine
      ? [routineLink(routine, { view: "functions" })]
      : wrapping(row.max_by ?? row.name);
    return [...name, ...timedRemarks(row)];
  };
  /** @param {string} title @param {TimedKey} key @returns {Column<Timed>} */
  const figure = (title, key) => ({
    title,
    value: (row) => row[key] ?? -1,
    cell: (row) => count(row[key]),
  });
  return TIMED_KINDS.map(([kind, title, counted]) => {
    const own = rows.filter((row) => row.kind === kind && matches(row.name, row.max_by ?? ""));
    /** @type {Column<Timed>[]} */
    const columns = [
      { title, kind: "name", value: (row) => row.name, cell: named },
      figure(counted, "calls"),
      figure("Min", "min"),
      figure("Median", "median"),
      figure("p99", "p99"),
      figure("Max", "max"),
      { ...figure("Max at", "max_at"), cell: (row) => longestStart(run, row) },
    ];
    if (kind === "task") {
      columns.push(
        figure("Period", "period"),
        figure("Jitter", "jitter"),
        figure("Max wait", "max_wait"),
      );
    }
    return (
      own.length > 0 &&
      sortableTable(`${kind}-order`, columns, own, { usual: "Max", first: TIMED_ROWS })
    );
  });
}

/** @param {Run} run @param {string} output */
function timesContents(run, output) {
  const { unit, sleeps, rows } = JSON.parse(output);
  return [
    hint(
      `In ${unit !== "time" ? unit : run.data.kind === "calls" ? "ns" : "the trace's unit of time"}, `,
      `without ${run.data.worst?.nestsTraps ? "" : "interrupts and "}other tasks. `,
      "“Max at” is the instruction at which the longest began. ",
      sleeps > 0 &&
        unit === "instructions" &&
        "Instructions do not measure sleep, so periods and waits that hold any are left empty.",
    ),
    ...timesTables(run, rows),
  ];
}

/** @param {string} output */
function verbatim(output) {
  return [element("pre", { class: "scrolls code", tabindex: 0 }, output)];
}

/** @param {string} title @param {string} command @param {WorstCase} part @param {(output: string) => Child[]} show */
function worstPanel(title, command, { output, notes }, show) {
  const remarks = notes.split("\n").filter(Boolean);
  if (!output && remarks.length === 0) return null;
  const made = panel(
    title,
    remarks.map((remark) => hint(`${remark[0].toUpperCase()}${remark.slice(1)}.`)),
    output && show(output),
    output &&
      hint("From ", element("code", {}, `tracegloss ${command}`), ", which has further options."),
  );
  made.classList.add("worst");
  return made;
}

/** @param {Run} run @param {WorstCases} worst */
export function worstCasesView(run, { hasFaults, times, stacks, faults }) {
  const ending = worstPanel(hasFaults ? "Faults" : "How it ended", "crash", faults, verbatim);
  return [
    hasFaults && ending,
    worstPanel("Times", "times", times, (output) => timesContents(run, output)),
    worstPanel("Stack peaks", "mem --stacks", stacks, verbatim),
    !hasFaults && ending,
  ];
}
