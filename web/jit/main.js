import { box, embeddedData, hint, panel, span, tile } from "../common/dom.js";
import { count } from "../common/format.js";
import { showPage } from "../common/shell.js";
import { table } from "../common/table.js";
import { positionLink, positionText } from "./links.js";
import { firstTrace, forestColumns, loopsView, matchingForest } from "./loops.js";
import { costsView, guardsView, rankingTable } from "./rankings.js";
import { firstPythonMatch, pythonView } from "./source.js";

/** @import { Log } from "./data.js" */

const OVERVIEW_ROWS = 8;
const PLURALS = {
  loop: "loops",
  entry: "entries",
  bridge: "bridges",
  aborted: "aborted",
  uncompiled: "uncompiled",
};

/** @param {Log} log */
function overview(log) {
  const census = Object.entries(PLURALS).map(([kind, plural]) => {
    const number = log.kinds[/** @type {keyof typeof PLURALS} */ (kind)];
    return number > 0 && tile(count(number), number === 1 ? kind : plural);
  });
  const failures = log.guards.total;
  const roots = matchingForest(log).filter(({ depth }) => depth === 0);
  const [name, runs, where] = forestColumns(log);
  /** @param {{trace: number}} node */
  const start = ({ trace }) => {
    const { position, driver } = log.traces[trace];
    return [positionLink(log, position, driver), span("quoted", positionText(log, position))];
  };
  const loops = table([name, runs, { ...where, cell: start }], roots.slice(0, OVERVIEW_ROWS));
  return [
    box("panel tiles headline", census, failures > 0 && tile(count(failures), "guard failures")),
    panel("Hottest loops", loops),
    panel("Failing guards", rankingTable(log, log.guards, OVERVIEW_ROWS)),
    panel("Calls and allocations", rankingTable(log, log.costs, OVERVIEW_ROWS)),
    hint(`PyPy's JIT log. Machine: ${log.machine || "unknown"}.`),
  ];
}

/** @param {Log} log */
function showLog(log) {
  // The caveats are wrapped for a terminal.
  const warnings = log.warnings + log.caveats.replaceAll(/(?<!\.)\n/g, " ");
  showPage({ name: log.name, warnings }, [
    { key: "summary", title: "Summary", draw: () => overview(log) },
    { key: "loops", title: "Loops", draw: () => loopsView(log), find: () => firstTrace(log) },
    { key: "guards", title: "Guards", draw: () => guardsView(log) },
    { key: "costs", title: "Costs", draw: () => costsView(log) },
    {
      key: "source",
      title: "Source",
      draw: () => pythonView(log),
      find: () => firstPythonMatch(log),
    },
  ]);
}

showLog(embeddedData());
