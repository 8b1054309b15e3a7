import { searchTest, searchWords } from "../common/address.js";
import { box, disclosure, element, hint, panel, tile } from "../common/dom.js";
import { baseName, count, share } from "../common/format.js";
import { link } from "../common/shell.js";
import { table } from "../common/table.js";
import { costGraph } from "./flame.js";
import { costColumns, inlinedPanel, matchingRoutines } from "./functions.js";
import { placeLink, placeText, routineLink } from "./links.js";
import { PART, currentMetric, mainMetricsOf } from "./metric.js";

/** @import { Cost, Line, Routine, Run } from "./model.js" */

const SUMMARY_ROWS = 10;
const SUMMARY_FLAME_ROWS = 14;

/** It leads to what never ran. @param {number} part @param {number} whole @param {string} what */
function coverageTile(part, whole, what) {
  const figure = tile(share(part, whole), `of ${count(whole)} ${what}`);
  return whole > 0 && link({ view: "coverage" }, figure);
}

/** @param {Run} run */
function summaryTiles(run) {
  const { total, data } = run;
  const { lines, linesRun, outcomes, outcomesSeen, functions, functionsRun } = data.covered;
  const where = data.region ? " in the region" : "";
  const harts = data.timeline.tracks.length;
  return box(
    "panel tiles headline",
    mainMetricsOf(run).map(({ name, whole, show }) => tile(show(whole), name)),
    total[PART.cycles] > 0 &&
      tile((total[PART.count] / total[PART.cycles]).toFixed(2), "instructions per cycle"),
    data.kind === "instructions" && data.hasTotals && tile(count(total[PART.calls]), "calls"),
    tile(count(data.functionCount), "functions ran"),
    harts > 1 &&
      tile(
        `${count(harts)}${data.timeline.lacksHarts ? "+" : ""}`,
        data.kind === "calls" ? "threads" : "harts",
      ),
    data.kind === "calls"
      ? coverageTile(functionsRun, functions, `functions with source ran${where}`)
      : coverageTile(linesRun, lines, `lines ran${where}`),
    coverageTile(outcomesSeen, outcomes, "branch outcomes"),
  );
}

/** @template {Routine | Line} Row @param {Row[]} rows @param {number} part */
function hottest(rows, part) {
  const warm = rows.filter(({ self }) => self[part] > 0);
  return warm.sort((a, b) => b.self[part] - a.self[part]).slice(0, SUMMARY_ROWS);
}

/** @param {Line} line */
export function textOf(line) {
  return line.file.text?.[line.number - 1]?.trim() ?? "";
}

/** A function's name finds its own lines, rather than those that call it. @param {Line[]} lines */
function matchingLines(lines) {
  const [matches, words] = [searchTest(), searchWords()];
  const own = lines.filter(({ scope }) => words && scope.toLowerCase() === words);
  if (own.length > 0) return own;
  return lines.filter((line) => matches(line.scope, placeText(line), textOf(line)));
}

/** @param {Run} run */
function tasksPanel(run) {
  const metric = currentMetric(run);
  if (run.tasks.length === 0 || metric.part === PART.calls) return null;
  const rows = table(
    [
      { title: "Task or handler", kind: "name", cell: (row) => row.name },
      ...costColumns("Self", metric, (/** @type {{self: Cost}} */ row) => row.self),
      { title: "Sleeps", cell: (row) => row.sleeps > 0 && count(row.sleeps) },
    ],
    run.tasks.toSorted((a, b) => b.self[metric.part] - a.self[metric.part]),
  );
  const isTime = metric.part !== PART.count || run.tasks.every(({ sleeps }) => sleeps === 0);
  return panel("Tasks", !isTime && hint("The tasks sleep, so these are not shares of time."), rows);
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
  const { images, format, inferences, kind, region, contents } = run.data;
  const program = images.length
    ? `Program: ${images.map(baseName).join(", ")}.`
    : "No ELF file was given.";
  return [
    region && hint(`Only a part of the run is shown: ${region}.`),
    summaryTiles(run),
    run.data.isSum && summedFiles(run),
    tasksPanel(run),
    kind !== "samples" &&
      panel(`Stacks by ${metric.name}`, costGraph(run, run.frames[0], SUMMARY_FLAME_ROWS)),
    box(
      "pair",
      box("stack", panel("Hottest functions", functionTable), inlinedPanel(run)),
      lines.length > 0 && metric.part !== PART.calls && panel("Hottest lines", lineTable),
    ),
    hint(`${program} Trace format: ${format}. ${inferences}`),
    hint(`${contents.charAt(0).toUpperCase()}${contents.slice(1)}.`),
  ];
}
