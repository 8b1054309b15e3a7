// How functions and lines look, and where they lead, in every view.
import { selected } from "../common/address.js";
import { wrapping } from "../common/dom.js";
import { link } from "../common/shell.js";

/** @import { Changes } from "../common/address.js" */
/** @import { Place, Routine, Run } from "./model.js" */

/** @param {Run} run */
export function currentRoutine(run) {
  const wanted = selected("function");
  return run.routines.find(({ key }) => key === wanted);
}

/** The source view follows the choice. @param {Routine | undefined} routine */
export function selecting(routine) {
  return { function: routine?.key ?? null, file: null, line: null, call: null };
}

/** @param {Routine} routine @param {Changes} [changes] further ones */
export function routineLink(routine, changes) {
  const { key, name } = routine;
  const made = link({ ...selecting(routine), ...changes }, ...wrapping(name));
  made.title = routine.fullName || name;
  made.dataset.key = `function ${key}`;
  return made;
}

/** @param {Place} place */
export function placeLink({ file, number }) {
  const changes = { view: "source", file: file.path, line: number };
  const made = link(changes, ...wrapping(`${file.name}:${number}`));
  made.title = file.path;
  made.dataset.key = `place ${file.path}:${number}`;
  return made;
}

/** What a search for FILE:LINE is compared with. @param {Place | undefined} place */
export function placeText(place) {
  return place ? `${place.file.path}:${place.number}` : "";
}

/** A warm colour that depends only on the name. @param {Routine} routine */
export function colorOf({ name }) {
  let hash = 0;
  for (let i = 0; i < name.length; i++)
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1) >>> 0;
  return `hsl(${8 + ((hash >>> 8) % 42)} 88% ${66 + ((hash >>> 20) % 11)}%)`;
}
