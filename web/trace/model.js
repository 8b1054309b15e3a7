// The data, linked up.
import { distinctTails } from "../common/format.js";

/** @import { Covered, TraceData } from "./data.js" */

/** @typedef {number[]} Cost instructions, cycles, time and calls: see metric.js */
/** @typedef {{file: SourceFile, number: number}} Place */

/**
 * @typedef {object} Routine a function of the traced program
 * @property {string} name
 * @property {string} key for the address: its name, made unique
 * @property {number | null} calls
 * @property {Cost} self
 * @property {Cost} total
 * @property {string} [fullName]
 * @property {Edge[]} callers
 * @property {Edge[]} callees
 * @property {Place} [place]
 * @property {boolean} [isGuessed]
 * @property {Instruction[]} instructions
 */

/**
 * @typedef {object} Frame
 * @property {number} index in `frames`
 * @property {Routine} routine
 * @property {Frame | null} parent
 * @property {Frame[]} children
 * @property {Cost} total
 */

/**
 * @typedef {object} Instruction
 * @property {string | null} address
 * @property {string} text
 * @property {Routine} routine
 * @property {Cost} cost
 * @property {Line} [line]
 */

/**
 * @typedef {object} Line
 * @property {SourceFile} file
 * @property {number} number
 * @property {Cost} self
 * @property {Cost} total
 * @property {string} scope the function that it is written in, if it ran
 * @property {Change} [change] since the base
 * @property {number | null} hits -1 if they cannot be told
 * @property {{address: string, taken: number, notTaken: number}[]} branches
 * @property {Instruction[]} instructions with those that were inlined into it
 */

/**
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {string} name as much of the path's end as tells it from the others
 * @property {string[] | null} text
 * @property {boolean} [hasChanged]
 * @property {Map<number, Line>} lines
 * @property {Cost} self
 * @property {Covered} [covered]
 */

/** @typedef {(number | null)[]} OldAndNew */
/** @typedef {{self: OldAndNew, total: OldAndNew}} Change */
/** @typedef {{routine: Routine, total: Cost}} Edge the function at its far end */
/** @typedef {ReturnType<typeof buildRun>} Run */

/** @type {Cost} */
const NO_COST = [0, 0, 0, 0];

/** @param {number[]} numbers @param {number} at @returns {Cost} */
function costAt(numbers, at, calls = 0) {
  return [numbers[at], numbers[at + 1], numbers[at + 2], calls];
}

/** @param {string} name @returns {Routine} */
export function idleRoutine(name, key = name) {
  return {
    name,
    key,
    calls: null,
    self: NO_COST,
    total: NO_COST,
    instructions: [],
    callers: [],
    callees: [],
  };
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
  for (const row of data.functions) {
    const routine = routines[row[0]];
    routine.calls = row[1] < 0 ? null : row[1];
    routine.self = costAt(row, 2, routine.calls ?? 0);
    routine.total = costAt(row, 5, routine.calls ?? 0);
    if (row.length > 8) routine.place = { file: files[row[8]], number: row[9] };
  }
  for (const number of data.guessed) routines[number].isGuessed = true;
  data.fullNames.forEach((name, number) => (routines[number].fullName = name));
  for (let at = 0, { edges } = data; at < edges.length; at += 6) {
    const [caller, callee] = [routines[edges[at]], routines[edges[at + 1]]];
    const total = costAt(edges, at + 2, edges[at + 5]);
    caller.callees.push({ routine: callee, total });
    callee.callers.push({ routine: caller, total });
  }
  return routines;
}

/**
 * In preorder, under a first frame that stands for all.
 * @param {number[]} flame @param {Routine[]} routines @param {Cost} whole
 */
function buildFrames(flame, routines, whole) {
  /** @type {Frame[]} */
  const frames = [];
  /** @param {Routine} routine @param {Frame | null} parent @param {Cost} total */
  const add = (routine, parent, total) => {
    const frame = { index: frames.length, routine, parent, children: [], total };
    parent?.children.push(frame);
    frames.push(frame);
    return frame;
  };
  const path = [add(idleRoutine("all"), null, whole)];
  for (let at = 0; at < flame.length; at += 6) {
    const depth = flame[at + 1];
    path[depth + 1] = add(routines[flame[at]], path[depth], costAt(flame, at + 2, flame[at + 5]));
  }
  return frames;
}

/** @param {SourceFile} file @param {number} number */
function lineOf(file, number) {
  let line = file.lines.get(number);
  if (!line) {
    line = {
      file,
      number,
      self: NO_COST,
      total: NO_COST,
      scope: "",
      hits: null,
      branches: [],
      instructions: [],
    };
    file.lines.set(number, line);
  }
  return line;
}

/** @param {TraceData} data @param {SourceFile[]} files */
function addLines({ lines, scopes, fileCosts, coverage, base }, files) {
  for (let at = 0; at < fileCosts.length; at += 4) {
    files[fileCosts[at]].self = costAt(fileCosts, at + 1);
  }
  for (const row of base?.lines ?? []) {
    const change = { self: row.slice(0, 2), total: row.slice(2, 4) };
    lineOf(files[Number(row[4])], Number(row[5])).change = change;
  }
  for (let at = 0; at < lines.length; at += 9) {
    const line = lineOf(files[lines[at]], lines[at + 1]);
    line.self = costAt(lines, at + 2);
    line.total = costAt(lines, at + 5);
    line.scope = scopes[lines[at + 8]];
  }
  for (const { file, covered, lines: hits, branches } of coverage) {
    files[file].covered = covered;
    for (let at = 0; at < hits.length; at += 2) lineOf(files[file], hits[at]).hits = hits[at + 1];
    for (const [number, address, taken, notTaken] of branches) {
      lineOf(files[file], number).branches.push({ address, taken, notTaken });
    }
  }
}

/** @param {TraceData} data @param {Routine[]} routines @param {SourceFile[]} files */
function addInstructions(data, routines, files) {
  for (const [address, text, ...numbers] of data.instructions) {
    /** @type {Instruction} */
    const instruction = { address, text, routine: routines[numbers[0]], cost: costAt(numbers, 1) };
    instruction.routine.instructions.push(instruction);
    for (let at = 4; at < numbers.length; at += 2) {
      const line = lineOf(files[numbers[at]], numbers[at + 1]);
      instruction.line ??= line;
      instruction.routine.place ??= line;
      if (line.instructions.at(-1) !== instruction) line.instructions.push(instruction);
    }
  }
}

/** @param {TraceData} data */
export function buildRun(data) {
  const names = distinctTails(data.files.map(({ path }) => path));
  /** @type {SourceFile[]} */
  const files = data.files.map((file, number) => {
    return { ...file, name: names[number], self: NO_COST, lines: new Map() };
  });
  const total = costAt(data.total, 0, data.callCount);
  const routines = buildRoutines(data, files);
  const frames = buildFrames(data.flame, routines, total);
  addLines(data, files);
  addInstructions(data, routines, files);
  const inlined = data.inlined.map(([name, ...row]) => ({
    name,
    self: costAt(row, 0),
    total: costAt(row, 3),
    place: row.length > 6 ? { file: files[row[6]], number: row[7] } : undefined,
  }));
  const idle = data.coverage.flatMap(({ file, idle }) =>
    // A number would seem to mean the function that has it among those that ran.
    idle.map(([number, name, fullName]) => ({
      name: name.replace(/ #(\d+)$/, " (unused instance $1)"),
      fullName,
      place: { file: files[file], number },
    })),
  );
  const tasks = data.tasks.map(([name, ...row]) => ({
    name,
    self: costAt(row, 0),
    sleeps: row[3],
  }));
  return { data, total, files, routines, frames, inlined, idle, tasks };
}
