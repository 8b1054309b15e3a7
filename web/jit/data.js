// What src/views/report/jit_page.c writes. Traces, positions and files are given by their index.
// A count is null if the log has none.

/**
 * @typedef {object} Log
 * @property {string} name
 * @property {string} warnings
 * @property {string} caveats
 * @property {string} machine
 * @property {Position[]} positions
 * @property {{path: string, text: string[] | null}[]} files
 * @property {ForestNode[]} forest each is followed by its bridges
 * @property {Trace[]} traces
 * @property {RankedLine[]} guards
 * @property {RankedLine[]} costs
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
 * @property {number | null} lineRuns of the line, in all traces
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
 * @property {Step[]} steps
 */

/** @typedef {{trace: number, depth: number, runs: number | null}} ForestNode */
/** @typedef {[position: number | null, runs: number | null, startsLine: boolean, ...ops: Op[]]} Step */
/** @typedef {[role: string, result: string, name: string, args: string, descr: string]} Op */

/**
 * @typedef {object} RankedLine
 * @property {number | null} position
 * @property {string} driver
 * @property {number | null} count
 * @property {number | null} inLoopBody
 * @property {Finding[]} findings
 */

/**
 * @typedef {object} Finding
 * @property {string} what
 * @property {string} advice empty if there is none, or its line has had it
 * @property {boolean} grows with the data
 * @property {number} trace
 * @property {number | null} at the position in that trace where a cost's op stands
 * @property {number | null} callee
 * @property {number | null} count
 */

export {};
