// A source file, with figures in the margin and lines that open.
import { remember, searchTest, selected } from "./address.js";
import { box, button, disclosure, element, span } from "./dom.js";
import { count } from "./format.js";
import { link } from "./shell.js";

/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} Gloss what is known of one line
 * @property {string[]} figures
 * @property {number} heat from 0 to 1
 * @property {"ran" | "partly" | "never"} [coverage]
 * @property {string} [remark] on the coverage, in place of the usual one
 * @property {number} [change] above 0 if the line got slower, below if faster
 * @property {() => Child[]} [contents]
 */

const LINES_AT_A_TIME = 1200;
const COVERAGE_MARKS = {
  ran: ["●", "ran"],
  partly: ["◐", "a branch went only one way"],
  never: ["○", "never ran"],
};

/**
 * @param {string[]} titles of the figures
 * @param {Gloss | undefined} gloss @param {string} number @param {Child} text
 * @param {boolean} isOpen
 */
export function glossedLine(titles, gloss, number, text, isOpen) {
  const [mark, title] = gloss?.coverage ? COVERAGE_MARKS[gloss.coverage] : [];
  const cells = [
    ...titles.map((_, index) => span("figure", gloss?.figures[index])),
    element("span", { class: "mark", title: gloss?.remark ?? title }, mark),
    span("line-number", number),
    element("code", {}, text),
  ];
  const line = gloss?.contents ? disclosure(cells, gloss.contents, isOpen) : box("plain", cells);
  line.classList.add("line", gloss?.coverage ?? "unmarked");
  // The square root keeps lukewarm lines visible beside the hottest.
  if (gloss?.heat) line.style.setProperty("--heat", Math.sqrt(gloss.heat).toFixed(2));
  if (gloss?.change) line.classList.add(gloss.change > 0 ? "slower" : "faster");
  return line;
}

/**
 * Its heading stays in view.
 * @param {string[]} titles @param {Gloss[]} glosses which give the columns their widths
 * @param {string} name @param {Child[]} lines
 */
export function listing(titles, glosses, name, lines) {
  const top = button(`↑ ${name}`, () => scrollTo(0, 0));
  top.title = "To the top of the page";
  const head = box(
    "line plain titles",
    titles.map((title) => span("figure", title)),
    span("mark"),
    span("line-number"),
    element("code", {}, top),
  );
  const all = box("listing", head, lines);
  titles.forEach((title, index) => {
    const widest = glosses.reduce(
      (most, { figures }) => Math.max(most, figures[index].length),
      title.length,
    );
    all.style.setProperty(`--figure-${index + 1}`, `${widest + 2}ch`);
  });
  return all;
}

/** Undefined if none is warm. @param {Map<number, Gloss>} glosses */
function hottestLine(glosses) {
  let [hottest, most] = [NaN, 0];
  for (const [number, { heat }] of glosses) {
    if (heat > most) [hottest, most] = [number, heat];
  }
  return most ? hottest : undefined;
}

/**
 * Without `text`, only the lines that have a gloss are listed.
 * @param {string[]} titles @param {Map<number, Gloss>} glosses
 * @param {{path: string, name: string, text: string[] | null}} file
 * @param {number} current the line to open; without one, the hottest is scrolled to
 * @param {(number: number) => string} fallback for a line that `text` lacks
 */
export function sourceListing(titles, glosses, { path, name, text }, current, fallback) {
  const revealed = current || hottestLine(glosses) || 0;
  const matches = selected("search") ? searchTest() : () => false;
  const all = new Set([...(text ?? []).keys()].map((index) => index + 1));
  const numbers = [...all, ...[...glosses.keys()].filter((number) => !all.has(number))];
  numbers.sort((a, b) => a - b);
  const middle = numbers.indexOf(revealed) - LINES_AT_A_TIME / 2;
  const start = Math.max(0, Math.min(middle, numbers.length - LINES_AT_A_TIME));
  const end = start + LINES_AT_A_TIME;

  const lines = numbers.slice(start, end).map((number) => {
    const words = text?.[number - 1] ?? fallback(number);
    const code = matches(words) ? element("mark", {}, words) : words;
    const line = glossedLine(titles, glosses.get(number), String(number), code, number === current);
    line.dataset.line = String(number);
    if (number === current) line.classList.add("current");
    if (number === revealed) (line.querySelector("summary") ?? line).classList.add("reveal");
    line.querySelector("summary")?.addEventListener("click", () => {
      line.parentElement?.querySelector(".current")?.classList.remove("current");
      line.classList.add("current");
      remember({ file: path, line: number });
    });
    return line;
  });
  /** @param {number | undefined} number */
  const turn = (number) =>
    number !== undefined &&
    box("turn", link({ file: path, line: number }, `On to line ${count(number)}`));
  const page = [turn(numbers[start - 1]), ...lines, turn(numbers[end])];
  return listing(titles, [...glosses.values()], name, page);
}
