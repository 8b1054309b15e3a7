import { embeddedData } from "../common/dom.js";
import { showPage } from "../common/shell.js";
import { flameView } from "./flame.js";
import { functionsView } from "./functions.js";
import { metricChooser } from "./metric.js";
import { buildRun } from "./model.js";
import { sourceView } from "./source.js";
import { summaryView } from "./summary.js";
import { timelineView } from "./timeline.js";

function showRun() {
  const run = buildRun(embeddedData());
  const flame = { key: "flame", title: "Flame graph", draw: () => flameView(run) };
  const timeline = { key: "timeline", title: "Timeline", draw: () => timelineView(run) };
  const stackViews = run.data.isSum ? [flame] : [flame, timeline];
  const views = [
    { key: "summary", title: "Summary", draw: () => summaryView(run) },
    ...(run.data.kind === "samples" ? [] : stackViews),
    { key: "functions", title: "Functions", draw: () => functionsView(run) },
    { key: "source", title: "Source", draw: () => sourceView(run) },
  ];
  showPage(run.data, views, () => metricChooser(run));
}

showRun();
