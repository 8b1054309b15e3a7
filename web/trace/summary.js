import { searchTest } from "../common/address.js";
import { box, hint, panel, tile } from "../common/dom.js";
import { baseName, count, share } from "../common/format.js";
import { table } from "../common/table.js";
import { flameGraph } from "./flame.js";
import { costColumns, matchingRoutines } from "./functions.js";
import { placeLink, routineLink } from "./links.js";
import { PART, currentMetric, mainMetricsOf } from "./metric.js";
import { coverageOf } from "./source.js";

/** @import { Line, Routine, Run } from "./model.js" */

const SUMMARY_ROWS = 10;
const SUMMARY_FLAME_ROWS = 14;

/** @param {Run} run */
function summaryTiles(run) {
  const { total, data } = run;
  const { lines, linesRun, outcomes, outcomesSeen } = coverageOf(run.files);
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
    lines > 0 &&
      data.kind !== "calls" &&
      tile(
        share(linesRun, lines),
        `of ${count(lines)} lines ran${data.region ? " in the region" : ""}`,
      ),
    outcomes > 0 && tile(share(outcomesSeen, outcomes), `of ${count(outcomes)} branch outcomes`),
  );
}

/** @template {Routine | Line} Row @param {Row[]} rows @param {number} part */
function hottest(rows, part) {
  const warm = rows.filter(({ self }) => self[part] > 0);
  return warm.sort((a, b) => b.self[part] - a.self[part]).slice(0, SUMMARY_ROWS);
}

/** @param {Run} run */
export function summaryView(run) {
  const metric = currentMetric(run);
  const matches = searchTest();
  const selfColumns = costColumns("Self", metric, (/** @type {Routine | Line} */ row) => row.self);
  const textOf = (/** @type {Line} */ line) => line.file.text?.[line.number - 1]?.trim() ?? "";
  const lines = run.files.flatMap((file) => [...file.lines.values()]);
  const functionTable = table(
    [
      { title: "Function", kind: "name", cell: (row) => routineLink(row, "functions") },
      ...selfColumns,
    ],
    hottest(matchingRoutines(run), metric.part),
  );
  const lineTable = table(
    [
      { title: "Line", kind: "place", cell: placeLink },
      { title: "", kind: "name", cell: textOf },
      ...selfColumns,
    ],
    hottest(
      lines.filter((line) => matches(line.file.path, textOf(line))),
      metric.part,
    ),
  );
  const { images, format, inferences, kind, region, contents } = run.data;
  const program = images.length
    ? `Program: ${images.map(baseName).join(", ")}.`
    : "No ELF file was given.";
  return [
    region && hint(`Only a part of the run is shown: ${region}.`),
    summaryTiles(run),
    kind !== "samples" &&
      panel(`Stacks by ${metric.name}`, flameGraph(run, run.frames[0], SUMMARY_FLAME_ROWS)),
    box(
      "pair",
      panel("Hottest functions", functionTable),
      lines.length > 0 && metric.part !== PART.calls && panel("Hottest lines", lineTable),
    ),
    hint(`${program} Trace format: ${format}. ${inferences}`),
    hint(`${contents.charAt(0).toUpperCase()}${contents.slice(1)}.`),
  ];
}
