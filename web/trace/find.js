// Search in the source: all its matches, in all files, and the way from one to the next.
import { go, searchTest, searchWords, selected } from "../common/address.js";
import { element } from "../common/dom.js";
import { count } from "../common/format.js";
import { bindKeys, link } from "../common/shell.js";
import { filesByCost } from "./source.js";

/** @import { Place, Run, SourceFile } from "./model.js" */

/** As in "algo.c:66". @param {SourceFile[]} files @param {string} words @returns {Place[]} */
function namedPlaces(files, words) {
  const [, path, line] = /^(.+):(\d+)$/.exec(words) ?? [];
  const number = Number(line);
  return files
    .filter((file) => path && `/${file.path.toLowerCase()}`.endsWith(`/${path}`))
    .filter((file) => file.lines.has(number) || file.text?.[number - 1] !== undefined)
    .map((file) => ({ file, number }));
}

/**
 * In the order of the files. A function is found even where the page lacks its text, and a file
 * by its name.
 * @param {Run} run @param {SourceFile[]} files @returns {Place[]}
 */
export function sourceMatches(run, files) {
  const [words, matches] = [searchWords(), searchTest()];
  const named = namedPlaces(files, words);
  if (!words || named.length > 0) return named;
  const numbers = new Map(files.map((file) => [file, /** @type {Set<number>} */ (new Set())]));
  for (const { name, place } of [...run.routines, ...run.inlined, ...run.idle]) {
    if (place && matches(name)) numbers.get(place.file)?.add(place.number);
  }
  return [...numbers].flatMap(([file, found]) => {
    file.text?.forEach((line, index) => matches(line) && found.add(index + 1));
    if (found.size === 0 && matches(file.path)) {
      found.add([...file.lines.keys()].reduce((a, b) => Math.min(a, b), file.text ? 1 : Infinity));
    }
    return [...found].sort((a, b) => a - b).map((number) => ({ file, number }));
  });
}

/** @param {Place} place */
function changesTo({ file, number }) {
  return { file: file.path, line: number };
}

/** A function of just that name, else the first match in the open file, else the first. @param {Run} run */
export function firstMatch(run) {
  const found = sourceMatches(run, filesByCost(run));
  const words = searchWords();
  const first =
    [...run.routines, ...run.inlined, ...run.idle].find(({ name }) => name.toLowerCase() === words)
      ?.place ??
    found.find(({ file }) => file.path === selected("file")) ??
    found[0];
  return first ? changesTo(first) : {};
}

/** @param {Place[]} found @param {SourceFile | undefined} file @param {number} line the present place */
export function matchBar(found, file, line) {
  const bar = element("div", { class: "matches", role: "status" });
  if (found.length === 0) {
    bar.append("No match");
    return bar;
  }
  const at = found.findIndex((match) => match.file === file && match.number === line);
  const later = found.findIndex((match) => match.file === file && !(match.number <= line));
  const next =
    at >= 0 ? at + 1 : later >= 0 ? later : found.findLastIndex((match) => match.file === file) + 1;
  /** @param {string} title @param {string} key @param {number} index */
  const step = (title, key, index) => {
    const changes = changesTo(found[(index + found.length) % found.length]);
    const made = link(changes, title);
    made.dataset.key = title;
    made.title = `Key: ${key}`;
    bindKeys({ [key]: () => go(changes) });
    return made;
  };
  bar.append(
    `${at >= 0 ? `${count(at + 1)} of ` : ""}${count(found.length)} match${found.length === 1 ? "" : "es"}`,
    step("Previous", "p", at >= 0 ? at - 1 : next - 1),
    step("Next", "n", next),
  );
  return bar;
}
