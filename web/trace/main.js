import { embeddedData } from "../common/dom.js";
import { showPage } from "../common/shell.js";
import { changesView } from "./changes.js";
import { coverageView } from "./coverage.js";
import { flameView } from "./flame.js";
import { functionsView } from "./functions.js";
import { metricChooser } from "./metric.js";
import { buildRun } from "./model.js";
import { firstSourceMatch, sourceView } from "./source.js";
import { summaryView } from "./summary.js";
import { timelineView } from "./timeline.js";
import { worstCasesView } from "./worst.js";

function showRun() {
  const run = buildRun(embeddedData());
  const { base, covered, worst, isSum, kind } = run.data;
  const views = [
    base && { key: "changes", title: "Changes", draw: () => changesView(run, base) },
    { key: "summary", title: "Summary", draw: () => summaryView(run) },
    run.hasStacks && { key: "flame", title: "Flame graph", draw: () => flameView(run) },
    !isSum &&
      kind !== "samples" && { key: "timeline", title: "Timeline", draw: () => timelineView(run) },
    { key: "functions", title: "Functions", draw: () => functionsView(run) },
    {
      key: "source",
      title: "Source",
      draw: () => sourceView(run),
      find: () => firstSourceMatch(run),
    },
    covered.lines.all > 0 && { key: "coverage", title: "Not run", draw: () => coverageView(run) },
    worst && { key: "worst", title: "Worst cases", draw: () => worstCasesView(run, worst) },
  ].filter((view) => typeof view === "object");
  showPage(run.data, views, () => metricChooser(run));
}

showRun();
