const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number | null} number null if unknown */
export function count(number) {
  return number === null ? "–" : GROUPED.format(number);
}

/** Never rounds to none or all. @param {number} part @param {number} whole */
export function share(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.05) return "<0.1%";
  return percent < 100 && percent >= 99.95 ? ">99.9%" : `${percent.toFixed(1)}%`;
}

/** @param {number} nanoseconds @param {number} digits significant ones */
export function duration(nanoseconds, digits = 3) {
  const unit = Math.min(3, Math.floor(Math.log10(Math.max(1, nanoseconds)) / 3));
  const value = Number((nanoseconds / 1000 ** unit).toPrecision(digits));
  return `${value} ${["ns", "µs", "ms", "s"][unit]}`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}

/** The shortest ends of some paths that tell them apart. @param {string[]} paths */
export function distinctTails(paths) {
  const tails = paths.map(baseName);
  for (let length = 2, isShared = true; isShared; length++) {
    /** @type {Map<string, number>} */
    const uses = new Map();
    for (const tail of tails) uses.set(tail, (uses.get(tail) ?? 0) + 1);
    isShared = false;
    paths.forEach((path, index) => {
      if (uses.get(tails[index]) === 1 || tails[index] === path) return;
      tails[index] = path.split("/").slice(-length).join("/");
      isShared = true;
    });
  }
  return tails;
}

/** Drops outer scopes until a name fits, since its own part comes last. @param {string} name @param {number} room in letters */
export function fitName(name, room) {
  let [start, depth] = [0, 0];
  for (let at = 0; at < name.length && name.length - start + Math.sign(start) > room; at++) {
    depth += Number("<({".includes(name[at])) - Number(">)}".includes(name[at]));
    if (depth === 0 && name.startsWith("::", at)) start = at + 2;
  }
  return start ? `…${name.slice(start)}` : name;
}

/** @template Item @param {Iterable<Item>} items @param {(item: Item) => number} value */
export function sumOf(items, value) {
  let sum = 0;
  for (const item of items) sum += value(item);
  return sum;
}
