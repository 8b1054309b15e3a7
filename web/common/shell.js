// The frame around the views: title, tabs, search, theme and warnings.
import { addressWith, forgetPending, go, remember, rememberSoon, selected } from "./address.js";
import { box, button, disclosure, element, span } from "./dom.js";
import { baseName, count } from "./format.js";
import { focusByKey, returnToPlace } from "./place.js";

/** @import { Changes } from "./address.js" */
/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} View
 * @property {string} key
 * @property {string} title
 * @property {() => Child[]} draw
 * @property {() => Changes} [find] where a new search leads
 */

const HEADER_ROOM = 80; // pixels that sticky headings may cover
const WARNINGS_SHOWN = 3;
const THEME_KEY = "tracegloss theme";

/** @type {Record<string, () => void>} */
let viewKeys = {};

/** Gives keys a meaning until the next drawing, wherever the focus is. @param {typeof viewKeys} actions */
export function bindKeys(actions) {
  Object.assign(viewKeys, actions);
}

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
  if (changes && event.type === "click") remember({});
}

/** Where the browser forbids storage, a theme lasts until a reload. @param {string} [chosen] */
function applyTheme(chosen) {
  const { style } = document.documentElement;
  if (chosen) style.colorScheme = chosen;
  try {
    if (chosen) localStorage.setItem(THEME_KEY, chosen);
    else style.colorScheme = localStorage.getItem(THEME_KEY) ?? "";
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

/** @param {string} lines */
function warningBanners(lines) {
  const banners = lines.split("\n").flatMap((line) => {
    return line ? [element("p", { class: "warning" }, line)] : [];
  });
  if (banners.length <= WARNINGS_SHOWN + 1) return banners;
  const rest = banners.splice(WARNINGS_SHOWN);
  const more = disclosure([`${count(rest.length)} more warnings`], () => rest, false);
  more.className = "warning";
  return [...banners, more];
}

function themeButton() {
  return button("Theme", () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    applyTheme(isDark ? "light" : "dark");
  });
}

/** @param {View[]} views @param {HTMLInputElement} search */
function listenForKeys(views, search) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const view = views[Number(event.key) - 1];
    if (event.target === search) {
      if (event.key === "Enter" || event.key === "Escape")
        document.querySelector("main")?.focus({ preventScroll: true });
    } else if (event.key === "/") {
      event.preventDefault();
      search.select();
    } else if (view) {
      go({ view: view.key });
    } else if (Object.hasOwn(viewKeys, event.key) && !(event.target instanceof HTMLSelectElement)) {
      event.preventDefault();
      viewKeys[event.key]();
    }
  });
}

/** Notes the values of some keys, and tells if they are new. @param {HTMLElement} main @param {...string} keys */
function hasChanged(main, ...keys) {
  const before = keys.map((key) => main.dataset[key]);
  for (const key of keys) main.dataset[key] = selected(key) ?? "";
  return keys.some((key, index) => main.dataset[key] !== before[index]);
}

/** The list beside a view stays as it was, unless that hides its current row. @param {HTMLElement} main @param {number} top */
function scrollList(main, top) {
  const list = main.querySelector(".with-list aside");
  if (!list) return;
  list.scrollTop = top;
  const frame = list.getBoundingClientRect();
  const row = list.querySelector("tr.current")?.getBoundingClientRect();
  if (row && (row.top < frame.top || row.bottom > frame.bottom)) {
    list.scrollTop += row.top - frame.top - frame.height / 2;
  }
}

/**
 * Keeps the reader's place unless the selection has moved. Focus goes back to the element with the
 * same `data-key`, but a new card takes it, except from a chart. A card that closes hands it to its
 * `data-opener`.
 * @param {HTMLElement} main @param {View} view
 */
function replaceView(main, view) {
  const focused = document.activeElement;
  const hadFocus = main.contains(focused);
  const wasInChart = focused?.closest("[role=group]");
  const opener = focused?.closest(".card")?.getAttribute("data-opener");
  const listTop = main.querySelector(".with-list aside")?.scrollTop;
  viewKeys = {};
  main.replaceChildren(box("view", view.draw()));
  scrollList(main, listTop ?? 0);

  const isNewView = hasChanged(main, "view");
  const isNew = hasChanged(main, "file", "trace") || isNewView;
  const isNewFunction = hasChanged(main, "function");
  if (hadFocus) {
    const keys = [
      isNewView && main.querySelector("[data-key=chart]") && "chart",
      isNewFunction && !wasInChart && "card",
      focused?.getAttribute("data-key"),
      opener,
    ];
    if (!keys.some((key) => key && focusByKey(main, key))) main.focus({ preventScroll: true });
  }

  if (isNew) scrollTo(0, 0);
  const hasMoved = hasChanged(main, "line", "op", "search") || isNewFunction || isNew;
  const target = hasMoved && main.querySelector(".reveal");
  if (!target) return;
  const { top, bottom } = target.getBoundingClientRect();
  const card = main.querySelector(".card")?.getBoundingClientRect();
  const floor = card && card.width > innerWidth / 2 ? card.top : innerHeight;
  if (top < HEADER_ROOM || bottom > floor) target.scrollIntoView({ block: "center" });
}

/**
 * @param {{name: string, warnings: string, region?: string | null}} about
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

  const currentView = () => views.find(({ key }) => key === selected("view")) ?? views[0];
  const draw = () => {
    const view = currentView();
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
    about.region && span("faint", ` ${about.region}`),
  );
  document.body.append(
    element("header", {}, title, tabs, box("tools", extras, search, themeButton())),
    ...warningBanners(about.warnings),
    main,
  );

  search.addEventListener("input", () => {
    rememberSoon({ search: search.value || null });
    remember(currentView().find?.() ?? {});
    draw();
  });
  for (const type of ["click", "pointerdown", "contextmenu", "focusin"]) {
    document.addEventListener(type, refreshLink, true);
  }
  for (const type of ["scroll", "toggle"]) {
    document.addEventListener(type, () => rememberSoon({}), true);
  }
  const arrive = () => {
    const place = history.state;
    draw();
    if (place) returnToPlace(main, place);
  };
  addEventListener("popstate", forgetPending);
  addEventListener("hashchange", arrive);
  history.scrollRestoration = "manual";
  listenForKeys(views, search);
  applyTheme();
  arrive();
}
