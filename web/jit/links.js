// How traces and Python lines look, and where they lead, in every view.
import { span, wrapping } from "../common/dom.js";
import { distinctTails } from "../common/format.js";
import { link } from "../common/shell.js";

/** @import { Log } from "./data.js" */

/** @type {string[] | undefined} */
let fileNames;

/** As much of its path as tells it from the others. @param {Log} log @param {number} file */
export function fileName(log, file) {
  fileNames ??= distinctTails(log.files.map(({ path }) => path));
  return fileNames[file] || "(no file)";
}

/** @param {Log} log @param {number | null} index */
export function traceName(log, index) {
  return index === null ? "" : `${log.traces[index].kind} ${log.traces[index].id}`;
}

/** @param {Log} log @param {number} index @param {number | null} op the one to open */
export function traceLink(log, index, op = null) {
  const made = link({ view: "loops", trace: index, op }, traceName(log, index));
  made.dataset.key = `trace ${index}`;
  made.className = "trace";
  return made;
}

/** @param {Log} log @param {number | null} index */
export function positionLink(log, index, driver = "") {
  if (index === null) return span("faint", wrapping(driver || "no Python line"));
  const { file, line, scope } = log.positions[index];
  const { path } = log.files[file];
  const words = `${fileName(log, file)}${line < 0 ? "" : `:${line}`}`;
  const place = link({ view: "source", file: path, line }, ...wrapping(words));
  place.title = path;
  return span("position", place, scope && span("faint", " ", wrapping(scope)));
}

/** @param {Log} log @param {number | null} index */
export function positionText(log, index) {
  return index === null ? "" : log.positions[index].text;
}

/** What a search looks at. @param {Log} log @param {number | null} index */
export function positionWords(log, index) {
  if (index === null) return [];
  const { file, line, scope, text } = log.positions[index];
  return [`${log.files[file].path}:${line}`, scope, text];
}
