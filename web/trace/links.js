// How functions and lines look, and where they lead, in every view.
import { selected } from "../common/address.js";
import { baseName } from "../common/format.js";
import { link } from "../common/shell.js";

/** @import { Place, Routine, Run } from "./model.js" */

/** @param {Run} run */
export function currentRoutine(run) {
  const wanted = selected("function");
  return run.routines.find(({ key }) => key === wanted);
}

/** The source view follows the choice. @param {Routine | undefined} routine */
export function selecting(routine) {
  return { function: routine?.key ?? null, file: null, line: null };
}

/** @param {Routine} routine @param {string} [view] by default the present one */
export function routineLink(routine, view) {
  const { key, name } = routine;
  const made = link({ ...selecting(routine), ...(view && { view }) }, name);
  made.title = name;
  made.dataset.key = `function ${key}`;
  return made;
}

/** @param {Place} place */
export function placeLink({ file, number }) {
  const changes = { view: "source", file: file.path, line: number };
  const made = link(changes, `${baseName(file.path)}:${number}`);
  made.title = file.path;
  return made;
}

/** A warm colour that depends only on the name. @param {Routine} routine */
export function colorOf({ name }) {
  let hash = 0;
  for (let i = 0; i < name.length; i++)
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1) >>> 0;
  return `hsl(${8 + ((hash >>> 8) % 42)} 88% ${66 + ((hash >>> 20) % 11)}%)`;
}
