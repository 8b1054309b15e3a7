// The instructions that ran. They are most of a large page's data, so they are read on demand.
import { span } from "../common/dom.js";
import { count } from "../common/format.js";
import { table } from "../common/table.js";
import { placeLink, routineLink } from "./links.js";
import { mainMetricsOf } from "./metric.js";
import { addCoverage, lineOf } from "./model.js";
import { Reader } from "./reader.js";

/** @import { Column } from "../common/table.js" */
/** @import { Line, Routine, Run } from "./model.js" */
/** @import { Cost } from "./reader.js" */

/**
 * @typedef {object} Instruction
 * @property {string | null} address
 * @property {string} text
 * @property {number} place as in the data
 * @property {Cost} cost
 * @property {Routine} routine
 */

/**
 * Those of a function, or of a line with what was inlined into it.
 * @param {Run} run @param {Routine | Line} holder
 */
function instructionsOf({ data, routines, files }, holder) {
  const { places } = data;
  const isHeld = [false]; // by place; each comes after the one that it was inlined at
  for (let at = 0; "file" in holder && at < places.length; at += 3) {
    const isOwn = places[at + 1] === holder.number && files[places[at]] === holder.file;
    isHeld.push(isOwn || isHeld[places[at + 2]]);
  }
  /** @type {Instruction[]} */
  const found = [];
  for (const all = new Reader(data, data.instructions); all.hasMore;) {
    const address = all.string();
    const text = data.assembly[all.number()];
    const place = all.number();
    const cost = all.cost();
    const routine = routines[all.number()];
    if (isHeld[place] || routine === holder) found.push({ address, text, place, cost, routine });
  }
  return found;
}

/** @param {Run} run @param {Routine | Line} holder */
export function instructionTable(run, holder) {
  const { places } = run.data;
  const lineAt = (/** @type {Instruction} */ { place }) =>
    place ? lineOf(run.files[places[3 * place - 3]], places[3 * place - 2]) : undefined;
  /** @param {Instruction} row */
  const remark = (row) => {
    const line = lineAt(row);
    if (line) addCoverage(run.data, line.file);
    const branch = line?.branches.find(({ address }) => address === row.address);
    return branch && span("faint", `  taken ${count(branch.taken)}, not ${count(branch.notTaken)}`);
  };
  /** @param {Instruction} row */
  const origin = (row) => {
    const line = lineAt(row);
    return line && line !== holder && placeLink(line);
  };
  /** @type {Column<Instruction>[]} */
  const figures = mainMetricsOf(run).map(({ name, part, show }) => ({
    title: name === "instructions" ? "runs" : name,
    cell: (row) => show(row.cost[part]),
  }));
  const made = table(
    [
      ...figures,
      { title: "address", kind: "code faint", cell: (row) => row.address },
      { title: "instruction", kind: "code", cell: (row) => [row.text, remark(row)] },
      { title: "in", kind: "code", cell: (row) => routineLink(row.routine, { view: "functions" }) },
      { title: "", kind: "code", cell: origin },
    ],
    instructionsOf(run, holder),
  );
  made.classList.add("instructions");
  return made;
}
