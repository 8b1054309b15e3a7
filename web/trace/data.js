// What src/views/report/trace_*.c write. Functions and files are numbered from 0. A cost is three
// numbers: instructions (or samples), cycles and time.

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
 * @property {number[]} total a cost
 * @property {string[]} passes the text of `times`, `mem --stacks` and `crash`; each may be empty
 * @property {string} inferences
 * @property {string[]} names of the functions
 * @property {string[]} fullNames likewise; "" where the name is not shortened
 * @property {[string, ...number[]][]} inlined those without a row: name, self, total, and perhaps
 *   file and line
 * @property {[string, ...number[]][]} tasks name, cost, sleeps; none unless there are several
 * @property {number[][]} functions function, calls or -1, self, total, and perhaps file and line
 * @property {number[]} guessed the functions that a guess about the stack has touched
 * @property {number} callCount
 * @property {number} functionCount
 * @property {boolean} hasTotals false where the instruction set is not decoded
 * @property {boolean} isPruned the flame graph lacks its lightest paths
 * @property {number[]} edges over and over: caller, callee, total, calls
 * @property {boolean} lacksCalls the edges lack those of the pruned paths
 * @property {number[]} flame in preorder, over and over: function, depth, total, and the calls
 *   in that total
 * @property {TimelineData} timeline
 * @property {[string | null, string, ...number[]][]} instructions address, text, function, cost,
 *   then file and line of itself and of each call that was inlined to there
 * @property {number[]} lines over and over: file, line, self, total, scope
 * @property {string[]} scopes the functions that lines are written in
 * @property {number[]} fileCosts over and over: file, self
 * @property {Covered} covered
 * @property {BaseData} [base]
 * @property {FileCoverage[]} coverage
 * @property {{path: string, text: string[] | null, hasChanged?: boolean}[]} files
 */

/**
 * @typedef {object} TimelineData
 * @property {"cycles" | "time" | "instructions" | "entries and exits"} clock
 * @property {number} origin
 * @property {number} step
 * @property {boolean} lacksHarts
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
 * @property {[number, string, number, number][]} branches line, address, taken, not taken
 */

/**
 * @typedef {Record<"lines" | "linesRun" | "outcomes" | "outcomesSeen" | "functions" | "functionsRun", number>} Covered
 */

/**
 * Each figure of a comparison is two, the old and the new, in its unit. An unknown one is null, and
 * so is `self` in a run that lacks the row.
 * @typedef {object} BaseData
 * @property {string} name
 * @property {string} unit
 * @property {number[]} whole
 * @property {[string, ...(number | null)[]][]} functions name, self, total, calls
 * @property {number[]} links over and over: one of `functions`, and the page's function for it
 * @property {number[]} flame over and over: one of `functions` or their count for "(pruned)", the
 *   caller's node, total. Nodes count from 1
 * @property {(number | null)[][]} lines self, total, then file and line
 */

export {};
