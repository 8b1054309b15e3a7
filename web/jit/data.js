// What src/views/report/jit_*.c write. They work out every figure, and the page only lays it out.
//
// Traces, positions and files are given by their index. A count is null if the log has none.

/**
 * @typedef {object} Log
 * @property {string} name
 * @property {string} warnings
 * @property {string} caveats
 * @property {string} machine
 * @property {Record<Trace["kind"], number>} kinds how many traces there are of each
 * @property {Position[]} positions
 * @property {{path: string, runs: number | null, text: string[] | null}[]} files
 * @property {ForestNode[]} forest each is followed by its bridges
 * @property {Trace[]} traces
 * @property {Ranking} guards
 * @property {Ranking} costs
 */

/**
 * @typedef {object} Position one bytecode
 * @property {number} file
 * @property {number} line or -1
 * @property {number} offset or -1
 * @property {string} scope
 * @property {string} opcode
 * @property {number} indent
 * @property {string} text of the line, without its indent
 * @property {number | null} [lineRuns] in all traces; one position of each compiled line has it
 * @property {number} [lineOps] likewise
 */

/**
 * @typedef {object} Trace
 * @property {"loop" | "entry" | "bridge" | "aborted" | "uncompiled"} kind
 * @property {number} id
 * @property {string} driver
 * @property {number | null} position of its guard, or else of its start
 * @property {number | null} entries
 * @property {number | null} parent the trace that has its guard
 * @property {number | null} target the trace that it jumps to
 * @property {string} guard the op's name
 * @property {string} guardDescr
 * @property {TracedLine[]} lines
 */

/**
 * @typedef {object} TracedLine one pass over a Python line
 * @property {number | null} position
 * @property {number | null} runs
 * @property {number} ops
 * @property {boolean} [beginsBody] of a loop
 * @property {Step[]} steps
 */

/** @typedef {{trace: number, depth: number, runs: number | null}} ForestNode */
/** @typedef {[position: number | null, firstOp: number, ...ops: Op[]]} Step ops count through the log */
/** @typedef {[role: string, result: string, name: string, args: string, descr: string, failures?: number]} Op */
/** @typedef {{total: number, lines: RankedLine[]}} Ranking */

/**
 * @typedef {object} RankedLine
 * @property {number | null} position
 * @property {string} driver
 * @property {number | null} count
 * @property {string} [share]
 * @property {number | null} inLoopBody
 * @property {Finding[]} findings
 */

/**
 * @typedef {object} Finding
 * @property {string} what
 * @property {string} advice empty if there is none, or its line has had it
 * @property {boolean} grows with the data
 * @property {number | null} trace that has the op
 * @property {number} op
 * @property {number | null} target a guard's bridge, or a call's callee
 * @property {number | null} count
 * @property {number | null} inLoopBody
 */

export {};
