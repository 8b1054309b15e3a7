// All that is selected lives in the address, after "#". So links, Back and bookmarks just work.
import { placeOfReader } from "./place.js";

/** @typedef {Record<string, string | number | null>} Changes null removes a key */

const PAUSE = 200; // milliseconds

/** What rememberSoon has not yet put into the address. @type {Changes} */
let pendingChanges = {};
let pendingTimer = 0;

/** @param {Changes} changes */
function keysWith(changes) {
  const keys = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries({ ...pendingChanges, ...changes })) {
    if (value === null) keys.delete(key);
    else keys.set(key, String(value));
  }
  return keys;
}

/** @param {string} key */
export function selected(key) {
  return keysWith({}).get(key);
}

/** The present address with some keys changed. @param {Changes} changes */
export function addressWith(changes) {
  return `#${keysWith(changes)}`;
}

/** @param {Changes} changes */
export function go(changes) {
  remember({});
  location.hash = addressWith(changes);
}

/** For when the address has moved on, as by Back. */
export function forgetPending() {
  pendingChanges = {};
  clearTimeout(pendingTimer);
}

/**
 * Records what is on show already, and the reader's place in it: no new drawing, and no step for
 * Back.
 * @param {Changes} changes
 */
export function remember(changes) {
  history.replaceState(placeOfReader(), "", addressWith(changes));
  forgetPending();
}

/** Browsers limit how often the address may change, so this waits for a pause. @param {Changes} changes */
export function rememberSoon(changes) {
  Object.assign(pendingChanges, changes);
  clearTimeout(pendingTimer);
  pendingTimer = setTimeout(() => remember({}), PAUSE);
}

/** What is searched for, in lower case; empty if nothing is. */
export function searchWords() {
  return (selected("search") ?? "").trim().toLowerCase();
}

/** A test of whether any of some texts holds what is searched for. */
export function searchTest() {
  const wanted = searchWords();
  return (/** @type {string[]} */ ...texts) =>
    texts.some((text) => text.toLowerCase().includes(wanted));
}
