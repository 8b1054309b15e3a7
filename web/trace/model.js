// The data, linked up.
import { distinctTails } from "../common/format.js";
import { PART } from "./metric.js";
import { Reader } from "./reader.js";

/** @import { Covered, FileCoverage, Items, TraceData } from "./data.js" */
/** @import { Change, Cost, Portion } from "./reader.js" */

/** @typedef {{file: SourceFile, number: number}} Place */

/**
 * @typedef {object} Routine a function of the traced program
 * @property {string} name
 * @property {string} key for the address: its name, made unique
 * @property {number | null} calls
 * @property {Portion} self
 * @property {Portion} total
 * @property {string} ipc
 * @property {string} [fullName]
 * @property {Edge[]} callers
 * @property {Edge[]} callees
 * @property {Place} [place]
 * @property {boolean} [isGuessed]
 */

/**
 * @typedef {object} Frame
 * @property {number} index in `frames`
 * @property {Routine} routine
 * @property {Frame | null} parent
 * @property {Frame[]} children
 * @property {Cost} cost with its callees
 * @property {string[]} shares
 */

/**
 * @typedef {object} Line
 * @property {SourceFile} file
 * @property {number} number
 * @property {Portion} self
 * @property {Cost} total
 * @property {string} scope the function that it is written in, if it ran
 * @property {Change & {last: number}} [change] with `last`, that of a whole function that was edited
 * @property {number | null} hits -1 if they cannot be told
 * @property {Branch[]} branches
 */

/**
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {string} name as much of the path's end as tells it from the others
 * @property {string[] | null} text
 * @property {boolean} [hasChanged]
 * @property {Map<number, Line>} lines
 * @property {Portion} self
 * @property {Covered} [covered]
 * @property {number[]} stretches as in the data
 * @property {FileCoverage} [unread] until addCoverage
 */

/** @typedef {{address: string, taken: number, notTaken: number}} Branch */
/** @typedef {{routine: Routine, total: Cost}} Edge the function at its far end */
/** @typedef {ReturnType<typeof buildRun>} Run */

/** @type {Portion} */
const NOTHING = { cost: [0, 0, 0, 0], shares: ["", "", "", ""] };
/** @type {Branch[]} */
const NO_BRANCHES = [];

/** @param {string} name @returns {Routine} */
export function idleRoutine(name, key = name) {
  return {
    name,
    key,
    calls: null,
    self: NOTHING,
    total: NOTHING,
    ipc: "",
    callers: [],
    callees: [],
  };
}

/** @param {Reader} row @param {SourceFile[]} files */
function readPlace(row, files) {
  return row.hasMore ? { file: files[row.number()], number: row.number() } : undefined;
}

/** @param {TraceData} data @param {SourceFile[]} files */
function buildRoutines(data, files) {
  /** @type {Map<string, number>} */
  const namesakes = new Map();
  const routines = data.names.map((name) => {
    const number = (namesakes.get(name) ?? 0) + 1;
    namesakes.set(name, number);
    return idleRoutine(name, number > 1 ? `${name} #${number}` : name);
  });
  for (const items of data.functions) {
    const row = new Reader(data, items);
    const [routine, calls] = [routines[row.number()], row.number()];
    routine.calls = calls < 0 ? null : calls;
    routine.self = row.portion();
    routine.total = row.portion();
    routine.self.cost[PART.calls] = routine.total.cost[PART.calls] = routine.calls ?? 0;
    routine.ipc = row.string();
    routine.place = readPlace(row, files);
  }
  for (const number of data.guessed) routines[number].isGuessed = true;
  data.fullNames.forEach((name, number) => (routines[number].fullName = name));
  for (const edges = new Reader(data, data.edges); edges.hasMore;) {
    const [caller, callee] = [routines[edges.number()], routines[edges.number()]];
    const total = edges.cost();
    total[PART.calls] = edges.number();
    caller.callees.push({ routine: callee, total });
    callee.callers.push({ routine: caller, total });
  }
  return routines;
}

/**
 * In preorder, under a first frame that stands for all.
 * @param {TraceData} data @param {Routine[]} routines @param {Cost} whole
 */
function buildFrames(data, routines, whole) {
  /** @type {Frame[]} */
  const frames = [];
  /** @param {Routine} routine @param {Frame | null} parent @param {Portion} portion */
  const add = (routine, parent, { cost, shares }) => {
    const frame = { index: frames.length, routine, parent, children: [], cost, shares };
    parent?.children.push(frame);
    frames.push(frame);
    return frame;
  };
  const path = [add(idleRoutine("all"), null, { cost: whole, shares: whole.map(() => "100.0%") })];
  for (const flame = new Reader(data, data.flame); flame.hasMore;) {
    const [routine, depth, portion] = [routines[flame.number()], flame.number(), flame.portion()];
    if (data.kind === "calls") {
      portion.cost[PART.calls] = flame.number();
      portion.shares[PART.calls] = flame.string();
    }
    path[depth + 1] = add(routine, path[depth], portion);
  }
  return frames;
}

/** @param {SourceFile} file @param {number} number */
export function lineOf(file, number) {
  let line = file.lines.get(number);
  if (!line) {
    const total = NOTHING.cost;
    line = { file, number, self: NOTHING, total, scope: "", hits: null, branches: NO_BRANCHES };
    file.lines.set(number, line);
  }
  return line;
}

/** @param {TraceData} data @param {SourceFile[]} files */
function addLines(data, files) {
  for (const costs = new Reader(data, data.fileCosts); costs.hasMore;) {
    files[costs.number()].self = costs.portion();
  }
  for (const changes = new Reader(data, data.base?.lines ?? []); changes.hasMore;) {
    const change = { ...changes.change(), last: changes.number() };
    lineOf(files[changes.number()], changes.number()).change = change;
  }
  for (const lines = new Reader(data, data.lines); lines.hasMore;) {
    const line = lineOf(files[lines.number()], lines.number());
    line.self = lines.portion();
    line.total = lines.cost();
    line.scope = data.scopes[lines.number()];
  }
}

/** Most lines of a large program never ran, so a file gets those when they are first needed. @param {TraceData} data @param {SourceFile} file */
export function addCoverage(data, file) {
  const { lines = [], branches = [] } = file.unread ?? {};
  file.unread = undefined;
  for (let at = 0; at < lines.length; at += 2) lineOf(file, lines[at]).hits = lines[at + 1];
  for (const each = new Reader(data, branches); each.hasMore;) {
    const line = lineOf(file, each.number());
    if (line.branches === NO_BRANCHES) line.branches = [];
    line.branches.push({ address: each.string(), taken: each.number(), notTaken: each.number() });
  }
}

/** Tasks or harts. @param {TraceData} data @param {Items} items */
function buildRunners(data, items) {
  const runners = [];
  for (const each = new Reader(data, items); each.hasMore;) {
    runners.push({ name: each.string(), self: each.portion(), sleeps: each.number() });
  }
  return runners;
}

/** @param {TraceData} data */
export function buildRun(data) {
  const names = distinctTails(data.files.map(({ path }) => path));
  /** @type {SourceFile[]} */
  const files = data.files.map((file, number) => {
    return { ...file, name: names[number], self: NOTHING, lines: new Map(), stretches: [] };
  });
  const total = [...data.total, data.callCount];
  const routines = buildRoutines(data, files);
  const frames = buildFrames(data, routines, total);
  addLines(data, files);
  for (const each of data.coverage) {
    Object.assign(files[each.file], {
      covered: each.covered,
      stretches: each.stretches,
      unread: each,
    });
  }
  const inlined = data.inlined.map((items) => {
    const row = new Reader(data, items);
    const [name, self, total] = [row.string(), row.portion(), row.portion()];
    return { name, self, total, place: readPlace(row, files) };
  });
  const idle = data.coverage.flatMap(({ file, idle }) =>
    // A number would seem to mean the function that has it among those that ran.
    idle.map(([number, name, fullName]) => ({
      name: name.replace(/ #(\d+)$/, " (unused instance $1)"),
      fullName,
      place: { file: files[file], number },
    })),
  );
  const [tasks, harts] = [buildRunners(data, data.tasks), buildRunners(data, data.harts)];
  // Samples have stacks only if they came with their call chains.
  const hasStacks = data.kind !== "samples" || frames.some(({ parent }) => parent?.parent);
  return { data, total, files, routines, frames, inlined, idle, tasks, harts, hasStacks };
}
