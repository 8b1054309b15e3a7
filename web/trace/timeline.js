import { go, searchTest, searchWords, selected } from "../common/address.js";
import { box, button, disclosure, element, hint, panel, span, wrapping } from "../common/dom.js";
import { count, duration, fitName } from "../common/format.js";
import { bindKeys, link } from "../common/shell.js";
import { card } from "./card.js";
import { colorOf, currentRoutine, selecting } from "./links.js";
import { metricNamed } from "./metric.js";
import { TIMELINE_ROWS, lanesOf } from "./slices.js";
import { Viewport } from "./viewport.js";

/** @import { Routine, Run } from "./model.js" */
/** @import { Call, Lane, Stretch } from "./slices.js" */
/** @typedef {{call: Call, key: string}} KeyedCall the key is for the address */

const ROW_HEIGHT = 20;
const LANES_OPEN = 8;
const SCHEDULE_LANES = 24; // in the summary
const DRAG_THRESHOLD = 3; // pixels
const SCHEDULE_HEIGHT = 14; // pixels

/** The lanes that the reader has opened or closed. @type {Map<Lane, boolean>} */
const toggledLanes = new Map();

/** @param {Run} run @param {number} length @param {number} [decimals] */
function showLength({ data }, length, decimals) {
  const isInNanoseconds = data.kind === "calls" && data.timeline.clock === "time";
  return isInNanoseconds ? duration(length, decimals) : count(length);
}

/** In order of time. @param {Run} run @param {(call: Call) => boolean} isWanted */
function callsWhere(run, isWanted) {
  /** @type {KeyedCall[]} */
  const found = lanesOf(run).flatMap(({ rows }, lane) =>
    rows.flatMap((row, depth) =>
      row.flatMap((call, index) =>
        isWanted(call) ? [{ call, key: `${lane}.${depth}.${index}` }] : [],
      ),
    ),
  );
  return found.sort((a, b) => a.call.start - b.call.start);
}

/** @param {Run} run @returns {Call | undefined} */
function currentCall(run) {
  const [lane, depth, index] = (selected("call") ?? "").split(".").map(Number);
  return lanesOf(run)[lane]?.rows[depth]?.[index];
}

/** Selects a call, and shows it with a margin. @param {KeyedCall} keyed */
function zoomingTo({ call: { routine, start, end }, key }) {
  const margin = Math.ceil((end - start) / 10);
  return { ...selecting(routine), call: key, from: Math.max(0, start - margin), to: end + margin };
}

/** The changes of address that show it; null if the timeline has none. @param {Run} run @param {Routine} routine */
export function longestCallOf(run, routine) {
  const calls = callsWhere(run, (call) => call.routine === routine);
  const longest = calls.sort((a, b) => b.call.ran - a.call.ran)[0];
  return longest ? zoomingTo(longest) : null;
}

/** Through the calls of the selected function, or else those that match the search. @param {Run} run @param {number} step */
function stepThroughCalls(run, step) {
  const [routine, matches] = [currentRoutine(run), searchTest()];
  const calls = callsWhere(run, (call) =>
    routine ? call.routine === routine : matches(call.routine.name),
  );
  const at = calls.findIndex(({ key }) => key === selected("call"));
  const next = calls.at(at < 0 ? Math.min(step, 0) : (at + step) % calls.length);
  if (next) go(zoomingTo(next));
}

/** @param {Run} run @param {number} length */
function describeLength(run, length) {
  const { clock, step } = run.data.timeline;
  return `${clock}${step > 1 ? ", as sampled" : ""}: ${showLength(run, length)}`;
}

/** @param {Run} run @param {Call} call */
function describeCall(run, { start, end, ran }) {
  const whole =
    ran < end - start ? `, or ${showLength(run, end - start)} with its interruptions` : "";
  return describeLength(run, ran) + whole;
}

/** Null while it is hidden. @param {HTMLCanvasElement} canvas */
function clearCanvas(canvas) {
  const context = canvas.getContext("2d");
  if (!context || canvas.clientWidth === 0) return null;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** @param {Run} run @param {Lane} lane @param {Viewport} viewport @param {HTMLCanvasElement} canvas */
function paintLane(run, lane, viewport, canvas) {
  const context = clearCanvas(canvas);
  if (!context) return;
  const { fontFamily, color } = getComputedStyle(canvas);
  context.font = `11px ${fontFamily}`;
  const [width, letterWidth] = [canvas.clientWidth, context.measureText("m").width];
  const [current, chosen, matches] = [currentRoutine(run), currentCall(run), searchTest()];
  const isSearching = searchWords() !== "";
  /** @type {[string, number, number][]} */
  const labels = [];
  lane.rows.forEach((row, depth) => {
    const top = depth * ROW_HEIGHT;
    let paintedUpTo = 0;
    for (const call of row) {
      const [left, length] = viewport.locate(call, width);
      const { routine } = call;
      // A pixel is painted once, unless for what the reader is looking for.
      const isWanted = routine === current || (isSearching && matches(routine.name));
      if (
        length <= 0 ||
        (!isWanted && Math.round(left + length) <= paintedUpTo && left < paintedUpTo)
      )
        continue;
      context.fillStyle =
        routine === current ? "#7cc4ff" : matches(routine.name) ? colorOf(routine) : "#cfccc5";
      // Whole pixels, since slivers of them add up to a pale blur.
      const pixels = Math.max(1, Math.round(left + length) - Math.round(left) - Number(length > 4));
      context.fillRect(Math.round(left), top, pixels, ROW_HEIGHT - 1);
      paintedUpTo = Math.round(left) + pixels;
      if (call === chosen) context.strokeRect(left + 0.5, top + 0.5, length - 2, ROW_HEIGHT - 2);
      const room = Math.floor((length - 6) / letterWidth);
      if (room < 3) continue;
      const name = fitName(routine.name, room);
      labels.push([
        name.length > room ? `${name.slice(0, room - 1)}…` : name,
        left + 4,
        top + 13.5,
      ]);
    }
  });
  // The calls are pale while another lane runs.
  context.globalCompositeOperation = "source-atop";
  context.fillStyle = "rgb(240 238 233 / 75%)";
  for (let i = 1; i < lane.stays.length; i++) {
    const pause = { start: lane.stays[i - 1].end, end: lane.stays[i].start };
    const [left, length] = viewport.locate(pause, width);
    if (length > 0) context.fillRect(left, 0, length, canvas.clientHeight);
  }
  context.fillStyle = color;
  for (const label of labels) context.fillText(...label);
}

/**
 * A canvas that can be dragged and zoomed.
 * @template Item
 * @param {Viewport} viewport @param {number} height
 * @param {{paint: (canvas: HTMLCanvasElement) => void, find: (isThere: (stretch: Stretch) => boolean, y: number) => Item | undefined,
 *   describe: (item: Item) => string, choose: (item: Item | undefined, isDouble: boolean) => void}} chart
 */
function chartCanvas(viewport, height, { paint, find, describe, choose }) {
  const canvas = element("canvas", { style: `height:${height}px` });
  viewport.watch(canvas, () => paint(canvas));
  /** @param {MouseEvent} event */
  const itemAt = ({ offsetX, offsetY }) => {
    const at = viewport.from + (offsetX / canvas.clientWidth) * viewport.width;
    return find(({ start, end }) => start <= at && at < end, offsetY);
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
    const item = itemAt(event);
    canvas.title = item ? describe(item) : "";
  });
  canvas.addEventListener("click", (event) => {
    if (dragged <= DRAG_THRESHOLD) choose(itemAt(event), event.detail > 1);
  });
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    viewport.zoom(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX / canvas.clientWidth);
  });
  return canvas;
}

/** @param {Run} run @param {Lane} lane @param {Viewport} viewport */
function laneCanvas(run, lane, viewport) {
  return chartCanvas(viewport, lane.rows.length * ROW_HEIGHT, {
    paint: (canvas) => paintLane(run, lane, viewport, canvas),
    find: (isThere, y) => lane.rows[Math.floor(y / ROW_HEIGHT)]?.find(isThere),
    describe: (call) => `${call.routine.name}\n${describeCall(run, call)}`,
    choose(call, isDouble) {
      const [keyed] = callsWhere(run, (each) => each === call);
      if (keyed && isDouble) go(zoomingTo(keyed));
      else go({ ...selecting(call?.routine), call: keyed?.key ?? null });
    },
  });
}

/** When one lane ran. A click zooms to that stay. @param {Run} run @param {Lane} lane @param {Viewport} viewport */
function scheduleCanvas(run, lane, viewport) {
  const canvas = chartCanvas(viewport, SCHEDULE_HEIGHT, {
    paint(canvas) {
      const context = clearCanvas(canvas);
      if (!context) return;
      context.fillStyle = lane.isHandler ? "#f4732b" : "#3f97e8";
      for (const stay of lane.stays) {
        const [left, length] = viewport.locate(stay, canvas.clientWidth);
        if (length > 0) context.fillRect(left, 0, Math.max(length, 1), SCHEDULE_HEIGHT);
      }
    },
    find: (isThere) => lane.stays.find(isThere),
    describe: ({ start, end }) => `${lane.name}\n${describeLength(run, end - start)}`,
    choose(stay) {
      const length = stay ? stay.end - stay.start : 0;
      if (stay) viewport.moveTo(stay.start - length / 10, 1.2 * length);
    },
  });
  canvas.classList.add("schedule");
  canvas.addEventListener("click", (event) => event.preventDefault()); // the lane stays as it is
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
          showLength(run, at, 9)
            .replace(/(\.\d*?)0+ /, "$1 ")
            .replace(". ", " "),
        ),
      ),
    );
    // A number that the edge cuts short would read as a smaller one.
    if (marks.scrollWidth > marks.clientWidth) marks.lastElementChild?.replaceChildren("\u00a0");
    for (const at of run.data.timeline.gaps) {
      const left = (100 * (at - viewport.from)) / viewport.width;
      if (left >= 0 && left <= 100)
        marks.append(element("span", { class: "lost", style: `left:${left}%`, title: "A gap" }));
    }
  };
  viewport.watch(marks, paint);
  return marks;
}

/** @param {Run} run */
function titledLanes(run) {
  const lanes = lanesOf(run);
  const harts = new Set(lanes.map(({ hart }) => hart)).size;
  const hasTasks = lanes.filter(({ isHandler }) => !isHandler).length > harts;
  const titles = lanes.map((lane) => {
    const hart = `${run.data.kind === "calls" ? "Thread" : "Hart"} ${lane.hart}`;
    const name = lane.isHandler ? `${lane.name} (handler)` : hasTasks && lane.name;
    return [(harts > 1 || !hasTasks) && hart, name].filter(Boolean).join(": ");
  });
  return { lanes, titles, hasTasks };
}

/** @param {Run} run */
function viewportOf(run) {
  const length = lanesOf(run).reduce(
    (most, { stays }) => Math.max(most, stays.at(-1)?.end ?? 0),
    0,
  );
  return new Viewport(length, run.data.timeline.step);
}

/** When each task and handler ran; null without tasks. @param {Run} run */
export function schedulePanel(run) {
  if (run.tasks.length === 0) return null;
  const { lanes, titles, hasTasks } = titledLanes(run);
  if (!hasTasks) return null;
  const { clock, step } = run.data.timeline;
  const viewport = viewportOf(run);
  return panel(
    `Schedule by ${clock}`,
    hint(
      step > 1 && `Sampled at steps of ${showLength(run, step)}. `,
      lanes.length > SCHEDULE_LANES && `${count(SCHEDULE_LANES)} of ${count(lanes.length)} lanes. `,
      link({ view: "timeline" }, "The timeline"),
      " has each lane's calls. ",
      button("Whole run", () => viewport.zoom(0)),
    ),
    box(
      "lanes",
      span("corner"),
      ruler(run, viewport),
      lanes
        .slice(0, SCHEDULE_LANES)
        .flatMap((lane, index) => [
          span("faint", wrapping(titles[index])),
          scheduleCanvas(run, lane, viewport),
        ]),
    ),
  );
}

/** With tasks, each lane shows when it ran, and opens to its calls. @param {Run} run @param {Viewport} viewport */
function laneList(run, viewport) {
  const { lanes, titles, hasTasks } = titledLanes(run);
  const chosen = currentCall(run);
  return lanes.map((lane, index) => {
    const holdsChosen = chosen !== undefined && lane.rows.some((row) => row.includes(chosen));
    const isOpen = holdsChosen || (toggledLanes.get(lane) ?? (!hasTasks && index < LANES_OPEN));
    const made = disclosure(
      [titles[index], hasTasks && scheduleCanvas(run, lane, viewport)],
      () => [laneCanvas(run, lane, viewport)],
      isOpen,
    );
    made.addEventListener("toggle", () => toggledLanes.set(lane, made.open));
    return made;
  });
}

/** @param {Run} run */
export function timelineView(run) {
  const { clock, step, lacksHarts, gaps } = run.data.timeline;
  const lanes = lanesOf(run);
  if (lanes.length === 0) return [panel("Timeline", hint("Nothing ran for any time."))];
  const viewport = viewportOf(run);
  const chosen = currentCall(run);
  /** @type {Record<string, () => void>} */
  const actions = {
    "+": () => viewport.zoom(2),
    "=": () => viewport.zoom(2),
    "-": () => viewport.zoom(0.5),
    0: () => viewport.zoom(0),
    ArrowLeft: () => viewport.pan(-0.2),
    ArrowRight: () => viewport.pan(0.2),
    n: () => stepThroughCalls(run, 1),
    p: () => stepThroughCalls(run, -1),
    z: () => chosen && go(zoomingTo({ call: chosen, key: selected("call") ?? "" })),
  };
  bindKeys(actions);
  const chart = element(
    "div",
    {
      class: "timeline",
      tabindex: 0,
      role: "group",
      "aria-label": "Timeline",
      "data-key": "chart",
    },
    ruler(run, viewport),
    laneList(run, viewport),
  );
  const help = hint(
    "Drag or use ← → to move; Ctrl and the wheel, or + −, to zoom. A double click or z zooms to a call; n and p go to the next and the previous. ",
    step > 1 &&
      `The stacks are sampled at steps of ${showLength(run, step)}, so shorter calls may be missing or merged. `,
    lanes.some(({ rows }) => rows.length === TIMELINE_ROWS) &&
      `Only the outer ${TIMELINE_ROWS} frames are shown. `,
    gaps.length > 0 &&
      `A red mark on the ruler is a gap, where part of the run is missing (${count(gaps.length)} of ${count(run.data.gaps)} marked). `,
    lacksHarts && "Only the first harts or threads are shown.",
  );
  const buttons = box(
    "links",
    button("Zoom in", actions["+"]),
    button("Zoom out", actions["-"]),
    button("Whole run", actions[0]),
    button("Previous call", actions.p),
    button("Next call", actions.n),
  );
  for (const each of buttons.querySelectorAll("button")) each.dataset.key = each.textContent ?? "";
  buttons.role = "group";
  const details = card(run, metricNamed(run, clock));
  if (chosen) {
    const figures = `This call in ${describeCall(run, chosen)}.`;
    details?.querySelector(".tiles")?.after(hint(figures));
  }
  return [panel(`Timeline by ${clock}`, help, buttons, chart), details];
}
