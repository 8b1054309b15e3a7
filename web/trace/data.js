// What src/views/report/trace_*.c write. Functions and files are numbered from 0. A cost is three
// numbers: instructions (or samples), cycles and time.

/**
 * @typedef {object} TraceData
 * @property {string} name
 * @property {string} warnings
 * @property {string} format
 * @property {boolean} isSum of several traces, or of pprof files; it has no timeline
 * @property {string | null} region as in "--inside sort"
 * @property {string} contents which source text went in
 * @property {string[]} images
 * @property {"instructions" | "calls" | "samples"} kind
 * @property {number[]} total a cost
 * @property {string} inferences
 * @property {string[]} names of the functions
 * @property {number[][]} functions function, calls or -1, self, total, and perhaps file and line
 * @property {number[]} guessed the functions that a guess about the stack has touched
 * @property {number} callCount
 * @property {number} functionCount
 * @property {boolean} hasTotals false where the instruction set is not decoded
 * @property {boolean} isPruned the flame graph lacks its lightest paths
 * @property {number[]} [edges] over and over: caller, callee, calls. Only if it is pruned
 * @property {number[]} flame in preorder, over and over: function, depth, self, calls
 * @property {number[]} interruptions over and over: function, handler, count
 * @property {TimelineData} timeline
 * @property {[string | null, string, ...number[]][]} instructions address, text, function, cost,
 *   then file and line of itself and of each call that was inlined to there
 * @property {number[]} lines over and over: file, line, self, total
 * @property {FileCoverage[]} coverage
 * @property {{path: string, text: string[] | null}[]} files
 */

/**
 * @typedef {object} TimelineData
 * @property {"cycles" | "time" | "instructions" | "entries and exits"} clock
 * @property {number} origin
 * @property {number} step
 * @property {boolean} lacksHarts
 * @property {number[][]} tracks the hart, then over and over: steps since the last change, stack
 * @property {number[]} stacks over and over: function, the caller's stack. They count from 1
 */

/**
 * @typedef {object} FileCoverage
 * @property {number} file
 * @property {number[]} lines over and over: line, hits
 * @property {[number, string, number, number][]} branches line, address, taken, not taken
 */

export {};
