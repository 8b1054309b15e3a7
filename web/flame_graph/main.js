// The script of `export -f svg`. Without it, the file is still a picture.
const page = document.documentElement;
const footer = /** @type {Element} */ (document.getElementById("status"));
/** @type {NodeListOf<SVGElement>} */
const nodes = document.querySelectorAll("#frames svg");
const boxes = [...nodes].map((node) => ({
  node,
  name: node.lastChild?.textContent?.toLowerCase() ?? "",
  title: node.firstChild?.textContent ?? "",
  row: Number(node.getAttribute("y")),
  start: Number(node.dataset.start),
  end: Number(node.dataset.start) + Number(node.dataset.amount),
}));
const hint = "Click a frame to zoom. Escape resets, and / searches.";
let note = hint;

/** @param {{ row: number, start: number, end: number }} focus */
function zoom(focus) {
  const scale = 100 / (focus.end - focus.start || 1);
  for (const { node, row, start, end } of boxes) {
    const from = Math.max(start, focus.start);
    const width = Math.max(Math.min(end, focus.end) - from, 0) * scale;
    node.setAttribute("x", `${(from - focus.start) * scale}%`);
    node.setAttribute("width", `${width}%`);
    node.classList.toggle("hidden", width === 0);
    node.classList.toggle("narrow", width < 2);
    node.classList.toggle("caller", row < focus.row);
  }
}

/**
 * A frame follows its callers, so a match inside another has been counted already.
 * @param {string} words
 */
function search(words) {
  let matched = 0,
    reached = 0;
  for (const { node, name, start, end } of boxes.slice(1)) {
    const matches = words !== "" && name.includes(words.toLowerCase());
    node.classList.toggle("match", matches);
    if (matches && end > reached) [matched, reached] = [matched + end - start, end];
  }
  const share = (100 * matched) / (boxes[0].end || 1);
  footer.textContent = note = words ? `Matched: ${share.toFixed(1)}%` : hint;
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
  frame.node.onclick = () => zoom(frame);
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
search("");
