// The frame around the views: title, tabs, search, theme and warnings.
import { addressWith, remember, selected } from "./address.js";
import { box, button, element, span } from "./dom.js";
import { baseName } from "./format.js";

/** @import { Changes } from "./address.js" */
/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} View
 * @property {string} key
 * @property {string} title
 * @property {() => Child[]} draw
 */

const HEADER_ROOM = 80; // pixels that sticky headings may cover

/** @type {WeakMap<Element, Changes>} */
const linkChanges = new WeakMap();

/** @param {Changes} changes @param {...Child} children */
export function link(changes, ...children) {
  const made = element("a", { href: addressWith(changes) }, children);
  linkChanges.set(made, changes);
  return made;
}

/** A link keeps what was remembered after it was made. @param {Event} event */
function refreshLink(event) {
  const anchor = event.target instanceof Element && event.target.closest("a");
  const changes = anchor && linkChanges.get(anchor);
  if (changes) anchor.href = addressWith(changes);
}

/** @param {() => void} redraw */
function themeButton(redraw) {
  return button("Theme", () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
    redraw();
  });
}

/** @param {View[]} views @param {HTMLInputElement} search */
function listenForKeys(views, search) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const view = views[Number(event.key) - 1];
    if (event.target === search) {
      if (event.key === "Enter") document.querySelector("main")?.focus();
    } else if (event.key === "/") {
      event.preventDefault();
      search.select();
    } else if (view) {
      location.hash = addressWith({ view: view.key });
    }
  });
}

/** Notes the values of some keys, and tells if they are new. @param {HTMLElement} main @param {...string} keys */
function hasChanged(main, ...keys) {
  const before = keys.map((key) => main.dataset[key]);
  for (const key of keys) main.dataset[key] = selected(key) ?? "";
  return keys.some((key, index) => main.dataset[key] !== before[index]);
}

/**
 * Keeps the reader's place unless the selection has moved. Focus goes back to the element with the
 * same `data-key`.
 * @param {HTMLElement} main @param {View} view
 */
function replaceView(main, view) {
  const hadFocus = main.contains(document.activeElement);
  const key = document.activeElement?.getAttribute("data-key");
  const listTop = main.querySelector(".with-list aside")?.scrollTop;
  main.replaceChildren(box("view", view.draw()));
  const same = key && main.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (hadFocus) (same instanceof HTMLElement ? same : main).focus({ preventScroll: true });
  if (listTop) main.querySelector(".with-list aside")?.scrollTo(0, listTop);

  const isNew = hasChanged(main, "view", "file", "trace");
  if (isNew) scrollTo(0, 0);
  const target = (hasChanged(main, "function", "line") || isNew) && main.querySelector(".reveal");
  if (!target) return;
  const { top, bottom } = target.getBoundingClientRect();
  if (top < HEADER_ROOM || bottom > innerHeight) target.scrollIntoView({ block: "center" });
}

/**
 * @param {{name: string, warnings: string}} about
 * @param {View[]} views the first is the default
 * @param {() => Child} controls for the header
 */
export function showPage(about, views, controls = () => null) {
  const search = element("input", {
    type: "search",
    placeholder: "Search  /",
    "aria-label": "Search",
  });
  const tabs = element("nav", { "aria-label": "Views" });
  const extras = span("controls");
  const main = element("main", { tabindex: -1 });

  const draw = () => {
    const view = views.find(({ key }) => key === selected("view")) ?? views[0];
    const hadFocus = extras.contains(document.activeElement);
    views.forEach((each, index) => {
      const tab = tabs.children[index];
      tab.setAttribute("href", addressWith({ view: each.key }));
      tab.setAttribute("aria-current", each === view ? "page" : "false");
    });
    const control = controls();
    extras.replaceChildren(...(control ? [control] : []));
    if (hadFocus) extras.querySelector("select")?.focus();
    search.value = selected("search") ?? "";
    replaceView(main, view);
  };

  tabs.append(...views.map((view) => link({ view: view.key }, view.title)));
  document.title = `${baseName(about.name)} · tracegloss`;
  const title = element(
    "h1",
    { title: about.name },
    span("brand", "tracegloss"),
    baseName(about.name),
  );
  const warnings = about.warnings.split("\n").filter(Boolean);
  document.body.append(
    element("header", {}, title, tabs, box("tools", extras, search, themeButton(draw))),
    ...warnings.map((warning) => element("p", { class: "warning" }, warning)),
    main,
  );

  search.addEventListener("input", () => {
    remember({ search: search.value || null });
    draw();
  });
  document.addEventListener("click", refreshLink, true);
  addEventListener("hashchange", draw);
  listenForKeys(views, search);
  draw();
}
