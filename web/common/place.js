// The reader's place in a view, which Back and a reload return to.

/**
 * @typedef {object} ReadersPlace
 * @property {number} top how far the window is scrolled
 * @property {number[]} asideTops
 * @property {number[]} rowCounts of the tables, which grow on request
 * @property {string[]} open the disclosures
 * @property {string | null} focus a `data-key`
 */

/** @param {HTMLDetailsElement} details @param {number} index */
function nameOfDisclosure(details, index) {
  return details.dataset.line ? `line ${details.dataset.line}` : `number ${index}`;
}

/** @param {HTMLElement} main */
function growingTables(main) {
  return [...main.querySelectorAll("div.scrolls:not(details *)")];
}

/** @returns {ReadersPlace | null} */
export function placeOfReader() {
  const main = document.querySelector("main");
  if (!main) return null;
  return {
    top: scrollY,
    asideTops: [...main.querySelectorAll("aside")].map((aside) => aside.scrollTop),
    rowCounts: growingTables(main).map((table) => table.querySelectorAll("tr").length),
    open: [...main.querySelectorAll("details")].flatMap((details, index) =>
      details.open ? [nameOfDisclosure(details, index)] : [],
    ),
    focus: document.activeElement?.getAttribute("data-key") ?? null,
  };
}

/** False if there is no such element. @param {HTMLElement} main @param {string | null | undefined} key */
export function focusByKey(main, key) {
  const found = key && main.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (found instanceof HTMLElement) found.focus({ preventScroll: true });
  return found instanceof HTMLElement;
}

/** @param {HTMLElement} main @param {ReadersPlace} place */
export function returnToPlace(main, place) {
  growingTables(main).forEach((table, index) => {
    const more = /** @type {HTMLElement} */ (table.lastElementChild);
    const isShort = () => table.querySelectorAll("tr").length < place.rowCounts[index];
    while (more.matches("button:not([hidden])") && isShort()) more.click();
  });
  const open = new Set(place.open);
  const all = main.getElementsByTagName("details");
  for (let index = 0; index < all.length; index++) {
    const isOpen = open.has(nameOfDisclosure(all[index], index));
    if (all[index].open === isOpen) continue;
    all[index].open = isOpen;
    // Its contents must be there before the window scrolls, and the browser's own event comes late.
    all[index].dispatchEvent(new Event("toggle"));
  }
  main.querySelectorAll("aside").forEach((aside, index) => {
    aside.scrollTop = place.asideTops[index] ?? 0;
  });
  focusByKey(main, place.focus);
  scrollTo(0, place.top);
}
