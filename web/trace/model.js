// The data, linked up.

/** @import { TraceData } from "./data.js" */

/** @typedef {number[]} Cost instructions, cycles, time and calls: see metric.js */
/** @typedef {{file: SourceFile, number: number}} Place */

/**
 * @typedef {object} Routine a function of the traced program
 * @property {string} name
 * @property {string} key for the address: its name, made unique
 * @property {number | null} calls
 * @property {Cost} self
 * @property {Cost} total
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
 * @property {Cost} self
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
 * @property {number | null} hits
 * @property {{address: string, taken: number, notTaken: number}[]} branches
 * @property {Instruction[]} instructions with those that were inlined into it
 */

/** @typedef {{path: string, text: string[] | null, lines: Map<number, Line>}} SourceFile */
/** @typedef {ReturnType<typeof buildRun>} Run */

/** @type {Cost} */
const NO_COST = [0, 0, 0, 0];

/** @param {number[]} numbers @param {number} at @returns {Cost} */
function costAt(numbers, at, calls = 0) {
  return [numbers[at], numbers[at + 1], numbers[at + 2], calls];
}

/** @param {string} name @returns {Routine} */
function idleRoutine(name, key = name) {
  return { name, key, calls: null, self: NO_COST, total: NO_COST, instructions: [] };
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
  return routines;
}

/** In preorder, under a first frame that stands for all. @param {number[]} flame @param {Routine[]} routines */
function buildFrames(flame, routines) {
  /** @type {Frame[]} */
  const frames = [];
  /** @param {Routine} routine @param {Frame | null} parent @param {Cost} self */
  const add = (routine, parent, self) => {
    const frame = { index: frames.length, routine, parent, children: [], self, total: [...self] };
    parent?.children.push(frame);
    frames.push(frame);
    return frame;
  };
  const path = [add(idleRoutine("all"), null, NO_COST)];
  for (let at = 0; at < flame.length; at += 6) {
    const depth = flame[at + 1];
    path[depth + 1] = add(routines[flame[at]], path[depth], costAt(flame, at + 2, flame[at + 5]));
  }
  for (const { parent, total } of frames.toReversed()) {
    for (let i = 0; parent && i < total.length; i++) parent.total[i] += total[i];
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
      hits: null,
      branches: [],
      instructions: [],
    };
    file.lines.set(number, line);
  }
  return line;
}

/** @param {TraceData} data @param {SourceFile[]} files */
function addLines({ lines, coverage }, files) {
  for (let at = 0; at < lines.length; at += 8) {
    const line = lineOf(files[lines[at]], lines[at + 1]);
    line.self = costAt(lines, at + 2);
    line.total = costAt(lines, at + 5);
  }
  for (const { file, lines: hits, branches } of coverage) {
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
  /** @type {SourceFile[]} */
  const files = data.files.map((file) => ({ ...file, lines: new Map() }));
  const routines = buildRoutines(data, files);
  const frames = buildFrames(data.flame, routines);
  addLines(data, files);
  addInstructions(data, routines, files);
  const total = costAt(data.total, 0, data.callCount);
  return { data, total, files, routines, frames };
}
