// Which part of a cost the views measure by.
import { go, selected } from "../common/address.js";
import { element } from "../common/dom.js";
import { count, duration } from "../common/format.js";

/** @import { Run } from "./model.js" */

/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {number} part of a cost
 * @property {number} whole
 * @property {(value: number) => string} show
 */

export const PART = { count: 0, cycles: 1, time: 2, calls: 3 };

/** Those that the trace can tell; at least one. @param {Run} run @returns {Metric[]} */
function metricsOf({ data, total }) {
  const isLog = data.kind === "calls";
  const all = [
    { name: data.kind, part: PART.count, show: count },
    { name: "cycles", part: PART.cycles, show: count },
    // Only a call log's unit of time is known.
    { name: "time", part: PART.time, show: isLog ? duration : count },
    ...(isLog ? [{ name: "calls", part: PART.calls, show: count }] : []),
  ].map((metric) => ({ ...metric, whole: total[metric.part] }));
  const known = all.filter(({ whole }) => whole > 0);
  return known.length > 0 ? known : all.slice(0, 1);
}

/** The same with one clock at most: cycles say more than time. @param {Run} run */
export function mainMetricsOf(run) {
  return metricsOf(run).filter(({ part }) => part !== PART.time || !run.total[PART.cycles]);
}

/** @param {Run} run */
export function currentMetric(run) {
  const metrics = metricsOf(run);
  return metrics.find(({ name }) => name === selected("metric")) ?? metrics[0];
}

/** @param {Run} run @param {string} name */
export function metricNamed(run, name) {
  return metricsOf(run).find((metric) => metric.name === name) ?? currentMetric(run);
}

/** @param {Run} run */
export function metricChooser(run) {
  const options = metricsOf(run).map(({ name }) => element("option", {}, name));
  const chooser = element("select", { "aria-label": "Measure by" }, options);
  chooser.value = currentMetric(run).name;
  chooser.addEventListener("change", () => {
    // The costliest file may be another one by the new metric, but the chosen line is in this one.
    const file = selected("line") && document.querySelector("main .panel[data-file]");
    go({ metric: chooser.value, ...(file && { file: file.getAttribute("data-file") }) });
  });
  return options.length > 1 && chooser;
}
