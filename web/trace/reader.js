// Takes the items of a list in the data one after another. data.js says what they are.

/** @import { Items, TraceData } from "./data.js" */

/** @typedef {number[]} Cost instructions, cycles, time and calls: see metric.js */
/** @typedef {{cost: Cost, shares: string[]}} Portion with its share of the run in each of those */

/**
 * @typedef {object} Change since the base
 * @property {(number | null)[]} sides the old and the new self
 * @property {number} growth of self
 * @property {string} relative
 * @property {number | null} totalGrowth
 */

export class Reader {
  /** @param {TraceData} data @param {Items} items */
  constructor({ total }, items) {
    this.total = total;
    this.items = items;
    this.at = 0;
  }

  get hasMore() {
    return this.at < this.items.length;
  }

  number() {
    return /** @type {number} */ (this.items[this.at++]);
  }

  /** @returns {number | null} */
  optionalNumber() {
    return this.number();
  }

  string() {
    return /** @type {string} */ (this.items[this.at++]);
  }

  /** @returns {Cost} */
  cost() {
    const { total } = this;
    return [total[0] && this.number(), total[1] && this.number(), total[2] && this.number(), 0];
  }

  /** @returns {Portion} */
  portion() {
    const [cost, shares] = [
      [0, 0, 0, 0],
      ["", "", "", ""],
    ];
    this.total.forEach((whole, part) => {
      if (whole) [cost[part], shares[part]] = [this.number(), this.string()];
    });
    return { cost, shares };
  }

  /** @returns {Change} */
  change() {
    return {
      sides: [this.optionalNumber(), this.optionalNumber()],
      growth: this.number(),
      relative: this.string(),
      totalGrowth: this.optionalNumber(),
    };
  }
}
