import { searchTest, searchWords } from "../common/address.js";
import { box, disclosure, element, hint, panel, tile, wrapping } from "../common/dom.js";
import { baseName, count } from "../common/format.js";
import { link } from "../common/shell.js";
import { table } from "../common/table.js";
import { costGraph } from "./flame.js";
import { costColumns, inlinedPanel, matchingRoutines } from "./functions.js";
import { placeLink, placeText, routineLink } from "./links.js";
import { PART, currentMetric, mainMetricsOf } from "./metric.js";
import { schedulePanel } from "./timeline.js";

/** @import { Column } from "../common/table.js" */
/** @import { Tally } from "./data.js" */
/** @import { Line, Routine, Run } from "./model.js" */
/** @import { Portion } from "./reader.js" */

const SUMMARY_ROWS = 10;
const SUMMARY_FLAME_ROWS = 14;
const RUNNER_ROWS = 16;
const TRUNK_SHARE = 0.9;
const LONGEST_TRUNK = 5; // frames

/** It leads to what never ran. @param {Tally} tally @param {string} what */
function coverageTile({ all, share }, what) {
  return all > 0 && link({ view: "coverage" }, tile(share, `of ${count(all)} ${what}`));
}

/** @param {Run} run */
function summaryTiles(run) {
  const { data } = run;
  const { lines, outcomes, functions } = data.covered;
  const where = data.region ? " in the region" : "";
  return box(
    "panel tiles headline",
    mainMetricsOf(run).map(({ name, whole, show }) => tile(show(whole), name)),
    data.ipc && tile(data.ipc, "instructions per cycle"),
    data.kind === "instructions" && data.hasTotals && tile(count(data.callCount), "calls"),
    tile(
      count(data.functionCount),
      data.kind === "samples" ? "functions sampled" : "functions ran",
    ),
    data.hartCount > 1 && tile(count(data.hartCount), data.kind === "calls" ? "threads" : "harts"),
    data.kind === "calls"
      ? coverageTile(functions, `functions with source ran${where}`)
      : coverageTile(lines, `lines ran${where}`),
    coverageTile(outcomes, "branch outcomes"),
  );
}

/** @template {{self: Portion}} Row @param {Row[]} rows @param {number} part */
function hottest(rows, part) {
  const warm = rows.filter(({ self }) => self.cost[part] > 0);
  return warm.sort((a, b) => b.self.cost[part] - a.self.cost[part]).slice(0, SUMMARY_ROWS);
}

/** Where the page lacks the text, the line's function stands in. @param {Line} line */
export function textOf({ file, number, scope }) {
  return file.text?.[number - 1]?.trim() ?? (scope && `in ${scope}`);
}

/** A function's name finds its own lines, rather than those that call it. @param {Line[]} lines */
function matchingLines(lines) {
  const [matches, words] = [searchTest(), searchWords()];
  const own = lines.filter(({ scope }) => words && scope.toLowerCase() === words);
  if (own.length > 0) return own;
  return lines.filter((line) => matches(line.scope, placeText(line), textOf(line)));
}

/** @param {Run} run @param {Run["tasks"]} runners @param {string} title @param {string} heading */
function runnersPanel(run, runners, title, heading) {
  const metric = currentMetric(run);
  const { part } = metric;
  if (runners.length === 0 || part === PART.calls) return null;
  const sleep = runners === run.tasks && runners.some(({ sleeps }) => sleeps > 0);
  /** @type {Column<Run["tasks"][number]>[]} */
  const columns = [
    { title: heading, kind: "name", cell: (row) => wrapping(row.name) },
    ...costColumns("Self", metric, (/** @type {{self: Portion}} */ row) => row.self),
  ];
  if (sleep) columns.push({ title: "Sleeps", cell: (row) => row.sleeps > 0 && count(row.sleeps) });
  const rows = runners.toSorted((a, b) => b.self.cost[part] - a.self.cost[part]);
  return panel(
    title,
    sleep && part === PART.count && hint("The tasks sleep, so these are not shares of time."),
    table(columns, rows, { first: RUNNER_ROWS }),
  );
}

/** A long trunk of start-up code would fill the picture, so that begins where the stacks fork. @param {Run} run */
function stacksPanel(run) {
  const { name, part, whole } = currentMetric(run);
  const trunk = [];
  for (let frame = run.frames.at(0); frame;) {
    trunk.push(frame);
    frame = frame.children.find(({ cost }) => cost[part] > TRUNK_SHARE * whole);
  }
  const root = trunk[trunk.length > LONGEST_TRUNK ? trunk.length - 1 : 0];
  const start = root.children.length > 0 ? root : trunk[0];
  return panel(
    `Stacks by ${name}`,
    start.parent &&
      hint(
        `Below ${start.routine.name}, which holds ${start.shares[part]} of the run. `,
        link({ view: "flame", zoom: null }, "All stacks"),
      ),
    costGraph(run, start, { rows: SUMMARY_FLAME_ROWS, callers: 0 }),
  );
}

/** @param {Run} run */
function summedFiles({ data: { summed, summedCount, losses } }) {
  const list = () => [
    hint(
      summed.join(", "),
      summedCount > summed.length && `, and ${count(summedCount - summed.length)} more`,
    ),
  ];
  const title = `Summed from ${count(summedCount)} file${summedCount === 1 ? "" : "s"}${losses && `; ${losses}`}`;
  return disclosure(
    [element("span", { class: "faint" }, title)],
    list,
    summedCount <= SUMMARY_ROWS,
  );
}

/** @param {Run} run */
export function summaryView(run) {
  const metric = currentMetric(run);
  const selfColumns = costColumns("Self", metric, (/** @type {Routine | Line} */ row) => row.self);
  const lines = run.files.flatMap((file) => [...file.lines.values()]);
  const functionTable = table(
    [
      { title: "Function", kind: "name", cell: (row) => routineLink(row, { view: "functions" }) },
      ...selfColumns,
    ],
    hottest(matchingRoutines(run), metric.part),
  );
  const lineTable = table(
    [
      { title: "Line", kind: "place", cell: placeLink },
      { title: "", kind: "name text", cell: textOf },
      ...selfColumns,
    ],
    hottest(matchingLines(lines), metric.part),
  );
  const { images, format, inferences, kind, region, contents, gaps, worst, isSum } = run.data;
  const runner = kind === "calls" ? "Thread" : "Hart";
  const program = images.length
    ? `Program: ${images.map(baseName).join(", ")}.`
    : "No ELF file was given.";
  return [
    region && hint(`Only a part of the run is shown: ${region}.`),
    summaryTiles(run),
    isSum && summedFiles(run),
    gaps > 0 &&
      hint(`The trace has ${count(gaps)} gap${gaps === 1 ? "" : "s"}, so more may have run.`),
    schedulePanel(run),
    runnersPanel(run, run.tasks, "Tasks", "Task or handler"),
    run.hasStacks && stacksPanel(run),
    box(
      "pair",
      box("stack", panel("Hottest functions", functionTable), inlinedPanel(run)),
      lines.length > 0 && metric.part !== PART.calls && panel("Hottest lines", lineTable),
    ),
    runnersPanel(run, run.harts, `${runner}s`, runner),
    hint(`${program} Trace format: ${format}. ${inferences}`),
    !worst &&
      !isSum &&
      kind !== "samples" &&
      hint("--worst-cases adds times, stack peaks and faults."),
    hint(`${contents.charAt(0).toUpperCase()}${contents.slice(1)}.`),
  ];
}
