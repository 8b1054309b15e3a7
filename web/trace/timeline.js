import { go, remember, searchTest, selected } from "../common/address.js";
import { box, button, disclosure, element, hint, panel } from "../common/dom.js";
import { count, duration } from "../common/format.js";
import { card } from "./card.js";
import { colorOf, currentRoutine, selecting } from "./links.js";
import { TIMELINE_ROWS, buildTracks } from "./slices.js";

/** @import { Run } from "./model.js" */
/** @import { Track } from "./slices.js" */

const ROW_HEIGHT = 20;
const TRACKS_OPEN = 8;
const DRAG_THRESHOLD = 3; // pixels

/** The stretch of the run that is on show. */
class Viewport {
  /** @param {number} length of the run @param {number} step */
  constructor(length, step) {
    this.length = length;
    this.narrowest = Math.min(length, 16 * step);
    /** @type {(() => void)[]} */
    this.painters = [];
    this.from = 0;
    this.width = length;
    const from = Number(selected("from")) || 0;
    this.moveTo(from, (Number(selected("to")) || length) - from);
  }

  /** @param {number} from @param {number} width */
  moveTo(from, width) {
    this.width = Math.min(Math.max(width, this.narrowest), this.length);
    this.from = Math.min(Math.max(from, 0), this.length - this.width);
    for (const paint of this.painters) paint();
  }

  /** Browsers limit how often the address may change, so it waits for a pause. */
  rememberSoon() {
    const before = location.hash;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => location.hash === before && remember(this.keys()), 200);
  }

  keys() {
    const isWhole = this.width === this.length;
    const [from, to] = [Math.floor(this.from), Math.ceil(this.from + this.width)];
    return isWhole ? { from: null, to: null } : { from, to };
  }

  /** @param {number} factor @param {number} anchor the part of the width that stays in place */
  zoom(factor, anchor = 0.5) {
    const width = Math.max(this.width / factor, this.narrowest);
    this.moveTo(this.from + anchor * (this.width - width), width);
    this.rememberSoon();
  }

  /** @param {number} part of the width */
  pan(part) {
    this.moveTo(this.from + part * this.width, this.width);
    this.rememberSoon();
  }
}

/** @param {Run} run @param {Track} track @param {Viewport} viewport @param {HTMLCanvasElement} canvas */
function paintTrack(run, track, viewport, canvas) {
  const width = canvas.clientWidth;
  const context = canvas.getContext("2d");
  if (!context || width === 0) return;
  canvas.width = width * devicePixelRatio;
  canvas.height = track.rows.length * ROW_HEIGHT * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  const { fontFamily, color } = getComputedStyle(canvas);
  context.font = `11px ${fontFamily}`;
  const letterWidth = context.measureText("m").width;
  const scale = width / viewport.width;
  const current = currentRoutine(run);
  const matches = searchTest();
  track.rows.forEach((row, depth) => {
    const top = depth * ROW_HEIGHT;
    for (const { routine, start, end } of row) {
      const left = Math.max(0, (start - viewport.from) * scale);
      const length = Math.min(width, (end - viewport.from) * scale) - left;
      if (length <= 0) continue;
      context.globalAlpha = matches(routine.name) ? 1 : 0.25;
      context.fillStyle = routine === current ? "#7cc4ff" : colorOf(routine);
      context.fillRect(left, top, length > 4 ? length - 1 : Math.max(length, 0.5), ROW_HEIGHT - 1);
      const room = Math.floor((length - 6) / letterWidth);
      if (room < 3) continue;
      const { name } = routine;
      context.fillStyle = color;
      context.fillText(
        name.length > room ? `${name.slice(0, room - 1)}…` : name,
        left + 4,
        top + 13.5,
      );
    }
  });
}

/** @param {Run} run @param {number} length @param {number} [digits] */
function showLength({ data }, length, digits) {
  const isInNanoseconds = data.kind === "calls" && data.timeline.clock === "time";
  return isInNanoseconds ? duration(length, digits) : count(length);
}

/** @param {Run} run @param {Track} track @param {Viewport} viewport */
function trackCanvas(run, track, viewport) {
  const canvas = element("canvas", { style: `height:${track.rows.length * ROW_HEIGHT}px` });
  const paint = () => paintTrack(run, track, viewport, canvas);
  viewport.painters.push(paint);
  new ResizeObserver(paint).observe(canvas);

  /** @param {MouseEvent} event */
  const sliceAt = ({ offsetX, offsetY }) => {
    const at = viewport.from + (offsetX / canvas.clientWidth) * viewport.width;
    const row = track.rows[Math.floor(offsetY / ROW_HEIGHT)];
    return row?.find(({ start, end }) => start <= at && at < end);
  };
  let [lastX, dragged] = [0, 0];
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    [lastX, dragged] = [event.clientX, 0];
  });
  canvas.addEventListener("pointermove", (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) {
      viewport.pan((lastX - event.clientX) / canvas.clientWidth);
      [lastX, dragged] = [event.clientX, dragged + Math.abs(lastX - event.clientX)];
    }
    const slice = sliceAt(event);
    const length = slice && showLength(run, slice.end - slice.start);
    canvas.title = slice ? `${slice.routine.name}\n${run.data.timeline.clock}: ${length}` : "";
  });
  canvas.addEventListener("click", (event) => {
    if (dragged > DRAG_THRESHOLD) return;
    go({ ...selecting(sliceAt(event)?.routine), ...viewport.keys() });
  });
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    viewport.zoom(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX / canvas.clientWidth);
  });
  return canvas;
}

/** @param {Run} run @param {Viewport} viewport */
function ruler(run, viewport) {
  const marks = box("ruler");
  // A call log's clock has no meaningful zero.
  const origin = run.data.kind === "calls" ? 0 : run.data.timeline.origin;
  const paint = () => {
    const least = Math.max(1, viewport.width / Math.max(2, marks.clientWidth / 120));
    const power = 10 ** Math.floor(Math.log10(least));
    const gap = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const start = origin + viewport.from;
    const first = Math.ceil(start / gap) * gap;
    const ticks = Array.from(
      { length: Math.ceil((start + viewport.width - first) / gap) },
      (_, i) => first + i * gap,
    );
    marks.replaceChildren(
      ...ticks.map((at) =>
        element(
          "span",
          { style: `left:${(100 * (at - start)) / viewport.width}%` },
          showLength(run, at, 9),
        ),
      ),
    );
  };
  viewport.painters.push(paint);
  new ResizeObserver(paint).observe(marks);
  return marks;
}

/** @param {Run} run */
export function timelineView(run) {
  const { clock, step, lacksHarts } = run.data.timeline;
  const tracks = buildTracks(run);
  if (tracks.length === 0) return [panel("Timeline", hint("Nothing ran for any time."))];
  const viewport = new Viewport(Math.max(...tracks.map(({ end }) => end)), step);
  /** @type {Record<string, () => void>} */
  const actions = {
    "+": () => viewport.zoom(2),
    "=": () => viewport.zoom(2),
    "-": () => viewport.zoom(0.5),
    0: () => viewport.zoom(0),
    ArrowLeft: () => viewport.pan(-0.2),
    ArrowRight: () => viewport.pan(0.2),
  };
  const owner = run.data.kind === "calls" ? "Thread" : "Hart";
  const chart = element(
    "div",
    {
      class: "timeline",
      tabindex: 0,
      role: "group",
      "aria-label": "Timeline",
      "data-key": "timeline",
    },
    ruler(run, viewport),
    tracks.map((track, index) =>
      disclosure(
        [`${owner} ${track.hart}`],
        () => [trackCanvas(run, track, viewport)],
        index < TRACKS_OPEN,
      ),
    ),
  );
  chart.addEventListener(
    "keydown",
    (event) => event.ctrlKey || event.metaKey || actions[event.key]?.(),
  );
  const help = hint(
    "Drag or use ← → to move; Ctrl and the wheel, or + −, to zoom. ",
    step > 1 &&
      `The stacks are sampled at steps of ${showLength(run, step)}, so shorter calls may be missing or merged. `,
    tracks.some(({ rows }) => rows.length === TIMELINE_ROWS) &&
      `Only the outer ${TIMELINE_ROWS} frames are shown. `,
    lacksHarts && "Only the first harts or threads are shown.",
  );
  const buttons = box(
    "links",
    button("Zoom in", actions["+"]),
    button("Zoom out", actions["-"]),
    button("Whole run", actions[0]),
  );
  return [panel(`Timeline by ${clock}`, help, buttons, chart), card(run)];
}
