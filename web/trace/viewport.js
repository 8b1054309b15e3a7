import { rememberSoon, selected } from "../common/address.js";

/** The stretch of the run that the timeline shows. */
export class Viewport {
  /** @param {number} length of the run @param {number} step */
  constructor(length, step) {
    this.length = length;
    this.narrowest = Math.min(length, 16 * step);
    /** @type {(() => void)[]} */
    this.painters = [];
    this.from = 0;
    this.width = length;
    const from = Number(selected("from")) || 0;
    this.place(from, (Number(selected("to")) || length) - from);
  }

  /** @param {number} from @param {number} width */
  place(from, width) {
    this.width = Math.min(Math.max(width, this.narrowest), this.length);
    this.from = Math.min(Math.max(from, 0), this.length - this.width);
  }

  /** @param {number} from @param {number} width */
  moveTo(from, width) {
    this.place(from, width);
    for (const paint of this.painters) paint();
    const keys = { from: Math.floor(this.from), to: Math.ceil(this.from + this.width) };
    rememberSoon(this.width === this.length ? { from: null, to: null } : keys);
  }

  /** @param {number} factor @param {number} anchor the part of the width that stays in place */
  zoom(factor, anchor = 0.5) {
    const width = Math.max(this.width / factor, this.narrowest);
    this.moveTo(this.from + anchor * (this.width - width), width);
  }

  /** @param {number} part of the width */
  pan(part) {
    this.moveTo(this.from + part * this.width, this.width);
  }

  /** Paints now and then: when it moves, and when the element's size changes. @param {Element} element @param {() => void} paint */
  watch(element, paint) {
    this.painters.push(paint);
    new ResizeObserver(paint).observe(element);
  }

  /** Where a stretch lies among so many pixels: its left edge and its length. @param {{start: number, end: number}} stretch @param {number} pixels */
  locate({ start, end }, pixels) {
    const left = Math.max(0, ((start - this.from) * pixels) / this.width);
    return [left, Math.min(pixels, ((end - this.from) * pixels) / this.width) - left];
  }
}
