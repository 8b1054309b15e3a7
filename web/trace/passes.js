// What `times`, `mem --stacks` and `crash` say of the run, in their own words.
import { element, hint, panel } from "../common/dom.js";

/** @import { Run } from "./model.js" */

const PASSES = [
  ["Times", "times"],
  ["Stack peaks", "mem --stacks"],
  ["Faults", "crash"],
];

/** @param {Run} run */
export function passesView({ data }) {
  return PASSES.map(
    ([title, command], index) =>
      data.passes[index] &&
      panel(
        title,
        element("pre", { class: "scrolls code", tabindex: 0 }, data.passes[index]),
        hint("From ", element("code", {}, `tracegloss ${command}`), ", which has further options."),
      ),
  );
}
