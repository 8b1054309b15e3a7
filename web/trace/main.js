import { embeddedData } from "../common/dom.js";
import { showPage } from "../common/shell.js";
import { changesView } from "./changes.js";
import { coverageView } from "./coverage.js";
import { firstMatch } from "./find.js";
import { flameView } from "./flame.js";
import { functionsView } from "./functions.js";
import { metricChooser } from "./metric.js";
import { buildRun } from "./model.js";
import { passesView } from "./passes.js";
import { sourceView } from "./source.js";
import { summaryView } from "./summary.js";
import { timelineView } from "./timeline.js";

function showRun() {
  const run = buildRun(embeddedData());
  const flame = { key: "flame", title: "Flame graph", draw: () => flameView(run) };
  const timeline = { key: "timeline", title: "Timeline", draw: () => timelineView(run) };
  const stackViews = run.data.isSum ? [flame] : [flame, timeline];
  const { base, covered } = run.data;
  const coverage = { key: "coverage", title: "Not run", draw: () => coverageView(run) };
  const passes = { key: "passes", title: "Worst cases", draw: () => passesView(run) };
  const views = [
    ...(base ? [{ key: "changes", title: "Changes", draw: () => changesView(run, base) }] : []),
    { key: "summary", title: "Summary", draw: () => summaryView(run) },
    ...(run.data.kind === "samples" ? [] : stackViews),
    { key: "functions", title: "Functions", draw: () => functionsView(run) },
    { key: "source", title: "Source", draw: () => sourceView(run), find: () => firstMatch(run) },
    ...(covered.lines > 0 ? [coverage] : []),
    ...(run.data.passes.some(Boolean) ? [passes] : []),
  ];
  showPage(run.data, views, () => metricChooser(run));
}

showRun();
