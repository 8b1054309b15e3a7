// Search in the source: all its matches, in all files, and the way from one to the next.
import { go, searchTest, searchWords, selected } from "./address.js";
import { element } from "./dom.js";
import { count } from "./format.js";
import { bindKeys, link } from "./shell.js";

/** @typedef {{path: string, text: string[] | null, lines: Map<number, unknown>}} Searched a file */
/** @template {Searched} [File=Searched] @typedef {{file: File, number: number}} Match */
/** @template {Searched} [File=Searched] @typedef {{name: string, place?: Match<File>}} Named */

/** As in "algo.c:66". @template {Searched} File @param {File[]} files @param {string} words */
function namedPlaces(files, words) {
  const [, path, line] = /^(.+):(\d+)$/.exec(words) ?? [];
  const number = Number(line);
  return files
    .filter((file) => path && `/${file.path.toLowerCase()}`.endsWith(path.replace(/^\/?/, "/")))
    .filter((file) => file.lines.has(number) || file.text?.[number - 1] !== undefined)
    .map((file) => ({ file, number }));
}

/**
 * In the order of the files. A function is found even where the page lacks its text, and a file
 * by its name.
 * @template {Searched} File
 * @param {File[]} files @param {Named<File>[]} functions @returns {Match<File>[]}
 */
export function sourceMatches(files, functions) {
  const [words, matches] = [searchWords(), searchTest()];
  const named = namedPlaces(files, words);
  if (!words || named.length > 0) return named;
  const numbers = new Map(files.map((file) => [file, /** @type {Set<number>} */ (new Set())]));
  for (const { name, place } of functions) {
    if (place && matches(name)) numbers.get(place.file)?.add(place.number);
  }
  return [...numbers].flatMap(([file, found]) => {
    file.text?.forEach((line, index) => matches(line) && found.add(index + 1));
    if (found.size === 0 && matches(file.path)) {
      const first = [...file.lines.keys()].reduce((a, b) => Math.min(a, b), Infinity);
      found.add(file.text || first === Infinity ? 1 : first);
    }
    return [...found].sort((a, b) => a - b).map((number) => ({ file, number }));
  });
}

/** @param {Match} match */
function changesTo({ file, number }) {
  return { file: file.path, line: number };
}

/**
 * A function of just that name, else the first match in the open file, else the first.
 * @param {Searched[]} files @param {Named[]} functions
 */
export function firstMatch(files, functions) {
  const found = sourceMatches(files, functions);
  const words = searchWords();
  const first =
    functions.find(({ name, place }) => place && words && name.toLowerCase() === words)?.place ??
    found.find(({ file }) => file.path === selected("file")) ??
    found[0];
  return first ? changesTo(first) : {};
}

/** @param {Match[]} found @param {Searched | undefined} file @param {number} line the present place */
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
