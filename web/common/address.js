// All that is selected lives in the address, after "#". So links, Back and bookmarks just work.

/** @typedef {Record<string, string | number | null>} Changes null removes a key */

/** @param {string} key */
export function selected(key) {
  return new URLSearchParams(location.hash.slice(1)).get(key);
}

/** The present address with some keys changed. @param {Changes} changes */
export function addressWith(changes) {
  const keys = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) keys.delete(key);
    else keys.set(key, String(value));
  }
  return `#${keys}`;
}

/** @param {Changes} changes */
export function go(changes) {
  location.hash = addressWith(changes);
}

/** Records what is on show already: no new drawing, and no step for Back. @param {Changes} changes */
export function remember(changes) {
  history.replaceState(null, "", addressWith(changes));
}

/** A test of whether any of some texts holds what is searched for. */
export function searchTest() {
  const wanted = (selected("search") ?? "").trim().toLowerCase();
  return (/** @type {string[]} */ ...texts) =>
    texts.some((text) => text.toLowerCase().includes(wanted));
}
