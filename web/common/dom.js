// Elements are made here and nowhere else. Strings become text nodes, so users' text stays text.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | false | undefined>} attributes
 * @param {...(Child | Child[])} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) made.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child) made.append(child);
  }
  return made;
}

/** @param {string} kind @param {...(Child | Child[])} children */
export function box(kind, ...children) {
  return element("div", { class: kind }, ...children);
}

/** @param {string} kind @param {...(Child | Child[])} children */
export function span(kind, ...children) {
  return element("span", { class: kind }, ...children);
}

/** @param {...Child} children */
export function hint(...children) {
  return element("p", { class: "hint" }, children);
}

/** @param {Child} title @param {...(Child | Child[])} children */
export function panel(title, ...children) {
  return element("section", { class: "panel" }, element("h2", {}, title), ...children);
}

/** @param {string} label @param {() => void} action */
export function button(label, action) {
  const made = element("button", { type: "button" }, label);
  made.addEventListener("click", action);
  return made;
}

/** A name or path that wraps between its words. @param {string} name */
export function wrapping(name) {
  return name
    .split(/(?<=::|\/|[a-z\d]_)|(?=[<(])|(?<!\.)(?=\.[a-z]{4})/)
    .flatMap((part, index) => (index ? [element("wbr"), part] : [part]));
}

/** One large figure. @param {string} value @param {string} label */
export function tile(value, label) {
  return box("tile", element("strong", {}, value), span("faint", label));
}

/** Text over a bar. @param {number} part @param {number} whole @param {Child} text */
export function meter(part, whole, text) {
  const style = `--share:${whole ? (100 * part) / whole : 0}%`;
  return element("span", { class: "meter", style }, text);
}

/**
 * A disclosure whose contents are made when it first opens.
 * @param {Child[]} summary @param {() => Child[]} contents @param {boolean} isOpen
 */
export function disclosure(summary, contents, isOpen) {
  const details = element("details", { open: isOpen && "" }, element("summary", {}, summary));
  const fill = () => {
    if (details.open && details.childElementCount === 1) details.append(box("inside", contents()));
  };
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

/** What the program wrote after the page. */
export function embeddedData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "");
}
