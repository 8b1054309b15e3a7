// How traces and Python lines look, and where they lead, in every view.
import { span } from "../common/dom.js";
import { baseName } from "../common/format.js";
import { link } from "../common/shell.js";

/** @import { Log } from "./data.js" */

/** @param {Log} log @param {number} index @param {number | null} at the position to open */
export function traceLink(log, index, at = null) {
  const { kind, id } = log.traces[index];
  const made = link({ view: "loops", trace: index, at }, `${kind} ${id}`);
  made.dataset.key = `trace ${index}`;
  return made;
}

/** @param {Log} log @param {number | null} index */
export function positionLink(log, index, driver = "") {
  if (index === null) return span("faint", driver || "no Python line");
  const { file, line, scope } = log.positions[index];
  const { path } = log.files[file];
  const place = link(
    { view: "source", file: path, line },
    `${baseName(path)}${line < 0 ? "" : `:${line}`}`,
  );
  place.title = path;
  return span("position", place, scope && span("faint", ` ${scope}`));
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
