// The script of `export -f svg`. Without it, the file is still a picture.
const page = document.documentElement;
const footer = /** @type {Element} */ (document.getElementById("status"));
/** @type {NodeListOf<SVGElement>} */
const nodes = document.querySelectorAll("#frames svg");
const boxes = [...nodes].map((node) => ({
  node,
  name: node.lastChild?.textContent ?? "",
  title: node.firstChild?.textContent ?? "",
  row: Number(node.getAttribute("y")),
  start: Number(node.dataset.start),
  end: Number(node.dataset.start) + Number(node.dataset.amount),
}));
const hint = "Click a frame, or use the arrows and Enter, to zoom. Escape resets, and / searches.";
const LETTER_WIDTH = 6.5; // pixels
let note = hint;

/** @param {{ row: number, start: number, end: number }} focus */
function zoom(focus) {
  const scale = 100 / (focus.end - focus.start || 1);
  for (const { node, name, row, start, end } of boxes) {
    const from = Math.max(start, focus.start);
    const width = Math.max(Math.min(end, focus.end) - from, 0) * scale;
    node.setAttribute("x", `${(from - focus.start) * scale}%`);
    node.setAttribute("width", `${width}%`);
    node.classList.toggle("hidden", width === 0);
    node.classList.toggle("narrow", width < 2);
    node.classList.toggle("caller", row < focus.row);
    // The function's own name says more than its scopes.
    const fits = (width * innerWidth) / 100 > name.length * LETTER_WIDTH;
    if (node.lastChild && width >= 2)
      node.lastChild.textContent = fits ? name : name.replace(/^[^(<{]*::/, "…");
  }
}

/** Those that are too thin to draw. */
function thinFrames() {
  const thin = /** @type {Element} */ (document.getElementById("thin"));
  const names = [...thin.children].map((name) => name.textContent ?? "");
  const numbers = names.length ? (thin.firstChild?.textContent ?? "").split(" ").map(Number) : [];
  const frames = [];
  for (let at = 0, start = 0; at + 2 < numbers.length; at += 3) {
    start += numbers[at + 1];
    frames.push({ name: names[numbers[at]], start, end: start + numbers[at + 2] });
  }
  return frames;
}
const allFrames = [...boxes.slice(1), ...thinFrames()].sort((a, b) => a.start - b.start);

/** A match inside another counts once. @param {string} words */
function search(words) {
  const wanted = words.trim().toLowerCase();
  const matches = (/** @type {string} */ name) =>
    wanted !== "" && name.toLowerCase().includes(wanted);
  for (const { node, name } of boxes.slice(1)) node.classList.toggle("match", matches(name));
  let [matched, reached] = [0, 0];
  for (const { name, start, end } of allFrames) {
    if (end > reached && matches(name))
      [matched, reached] = [matched + end - Math.max(start, reached), end];
  }
  const share = (100 * matched) / (boxes[0].end || 1);
  // The frames' own shares come from C, which rounds 6.25 to the even digit.
  const rounded = (share % 1 === 0.25 ? share - 0.05 : share).toFixed(1);
  const shown = rounded === "0.0" ? "<0.1" : rounded;
  footer.textContent = note = !wanted ? hint : matched ? `Matched: ${shown}%` : "No match";
}

/** @param {(typeof boxes)[number]} from @param {KeyboardEvent} event */
function moveFrom(from, event) {
  if (event.key === "Enter") zoom(from);
  if (!event.key.startsWith("Arrow")) return;
  event.preventDefault();
  const shown = boxes.filter(({ node }) => !node.classList.contains("hidden"));
  const next = {
    ArrowLeft: shown.findLast(({ row, start }) => row === from.row && start < from.start),
    ArrowRight: shown.find(({ row, start }) => row === from.row && start > from.start),
    ArrowUp: shown.findLast(({ row, start }) => row < from.row && start <= from.start),
    ArrowDown: shown.find(
      ({ row, start }) => row > from.row && start >= from.start && start < from.end,
    ),
  }[event.key];
  next?.node.focus();
}

const holder = document.createElementNS(page.namespaceURI, "foreignObject");
const place = { x: "79%", y: 9, width: "20%", height: 28 };
for (const [key, value] of Object.entries(place)) holder.setAttribute(key, `${value}`);
const field = /** @type {HTMLInputElement} */ (
  document.createElementNS("http://www.w3.org/1999/xhtml", "input")
);
field.placeholder = field.ariaLabel = "Search";
field.oninput = () => search(field.value);
page.appendChild(holder).append(field);
page.setAttribute("width", "100%");

for (const frame of boxes) {
  frame.node.tabIndex = frame === boxes[0] ? 0 : -1;
  frame.node.onclick = () => zoom(frame);
  frame.node.onkeydown = (event) => moveFrom(frame, event);
  frame.node.addEventListener("focus", () => (footer.textContent = frame.title));
  frame.node.onmouseenter = () => (footer.textContent = frame.title);
  frame.node.onmouseleave = () => (footer.textContent = note);
}
document.onkeydown = (event) => {
  if (event.key === "Escape") {
    search((field.value = ""));
    zoom(boxes[0]);
  } else if (event.key === "/" && event.target !== field) {
    event.preventDefault();
    field.focus();
  }
};
const keepStatusInView = () => {
  const bottom = Math.min(Number(page.getAttribute("height")), scrollY + innerHeight);
  footer.setAttribute("y", String(bottom));
};
for (const type of ["scroll", "resize"]) addEventListener(type, keepStatusInView);
keepStatusInView();
zoom(boxes[0]);
search("");
