// What src/views/report/trace_*.c write. They work out every figure, and the page only lays it out.
//
// Functions and files are numbered from 0. A cost has one number for each of `total` that is not 0.
// A portion is the same, with a share of the run such as "38.6%" after each number.

/** @typedef {(string | number | null)[]} Items */

/**
 * @typedef {object} TraceData
 * @property {string} name
 * @property {string} warnings
 * @property {string} format
 * @property {boolean} isSum of several traces, or of pprof files; it has no timeline
 * @property {string | null} region as in "--inside sort"
 * @property {string[]} summed the files of a sum, or the first of them
 * @property {number} summedCount
 * @property {string} losses what a sum lacks, or ""
 * @property {string} contents which source text went in
 * @property {string[]} images
 * @property {"instructions" | "calls" | "samples"} kind
 * @property {number[]} total instructions (or samples), cycles and time
 * @property {string} ipc or ""
 * @property {number} gaps
 * @property {number} hartCount
 * @property {WorstCases} [worst]
 * @property {string} inferences
 * @property {string[]} names of the functions
 * @property {string[]} fullNames likewise; "" where the name is not shortened
 * @property {Items[]} inlined those without a row: name, portions of self and total, and perhaps
 *   file and line
 * @property {Items} tasks over and over: name, portion, sleeps; none unless there are several
 * @property {Items} harts likewise
 * @property {Items[]} functions function, calls or -1, portions of self and total, IPC or "", and
 *   perhaps file and line
 * @property {number[]} guessed the functions that a guess about the stack has touched
 * @property {number} callCount
 * @property {number} functionCount
 * @property {boolean} hasTotals false where the instruction set is not decoded
 * @property {boolean} isPruned the flame graph lacks its lightest paths
 * @property {Items} edges over and over: caller, callee, cost, calls
 * @property {boolean} lacksCalls the edges lack those of the pruned paths
 * @property {Items} flame in preorder, over and over: function, depth, portion, and in a call log
 *   the calls and their share
 * @property {TimelineData} timeline
 * @property {Items} instructions over and over: address or null, text, place or 0, cost, function
 * @property {string[]} assembly those texts
 * @property {number[]} places over and over: file, line, and the place that it was inlined at or 0.
 *   They count from 1
 * @property {Items} lines over and over: file, line, portion of self, cost of total, scope
 * @property {string[]} scopes the functions that lines are written in
 * @property {Items} fileCosts over and over: file, portion of self
 * @property {Covered} covered
 * @property {BaseData} [base]
 * @property {FileCoverage[]} coverage
 * @property {{path: string, text: string[] | null, hasChanged?: boolean}[]} files
 */

/**
 * @typedef {{output: string, notes: string}} WorstCase what a command prints, and its warnings
 * @typedef {Record<"times" | "stacks" | "faults", WorstCase> & {hasFaults: boolean, nestsTraps: boolean}} WorstCases
 *   `times` is in JSON, and the others are text
 */

/**
 * @typedef {object} TimelineData
 * @property {"cycles" | "time" | "instructions" | "entries and exits"} clock
 * @property {number} origin
 * @property {number} step
 * @property {boolean} lacksHarts
 * @property {number[]} gaps when data was lost, from the origin
 * @property {number[][]} tracks the hart, then over and over: steps since the last change, stack
 * @property {number[]} stacks over and over: function, the caller's stack. They count from 1
 * @property {number[]} owners of each stack: its task, or -1 for the outermost frame of a handler
 * @property {(string | null)[]} tasks their names
 */

/**
 * @typedef {object} FileCoverage
 * @property {number} file
 * @property {Covered} covered
 * @property {[number, string, string][]} idle the functions that never ran: line, name, and the
 *   full name or ""
 * @property {number[]} lines over and over: line, hits or -1 if they cannot be told
 * @property {number[]} stretches of lines that never ran, over and over: first, last, how many
 * @property {Items} branches over and over: line, address, taken, not taken
 */

/**
 * @typedef {{all: number, ran: number, missed: number, share: string}} Tally
 * @typedef {Record<"lines" | "outcomes" | "functions", Tally>} Covered
 */

/**
 * A change is five items, in the comparison's unit: the old and the new self, with null for a run
 * that lacks the row; their difference; that as "+50.0%", "new" or "gone"; and the difference of
 * the totals, or null.
 * @typedef {object} BaseData
 * @property {string} name
 * @property {string} unit
 * @property {[number, number, number, string]} whole like the first four of a change
 * @property {Items[]} functions name, change, old and new calls or nulls
 * @property {number[]} links over and over: one of `functions`, and the page's function for it
 * @property {number[]} flame over and over: one of `functions` or their count for "(pruned)", the
 *   caller's node, the old and the new total, their difference. Nodes count from 1
 * @property {Items} lines over and over: change, the last line of an edited function or 0, file,
 *   line
 */

export {};
