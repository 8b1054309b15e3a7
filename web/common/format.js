const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number | null} number null if unknown */
export function count(number) {
  return number === null ? "–" : GROUPED.format(number);
}

/**
 * For the one share that the program cannot work out beforehand: that of a search. It rounds as
 * page_add_share does.
 * @param {number} part @param {number} whole
 */
export function share(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  // C rounds 6.25 to the even digit, and JavaScript up.
  const text = (percent % 1 === 0.25 ? percent - 0.05 : percent).toFixed(1);
  if (part > 0 && text === "0.0") return "<0.1%";
  return part < whole && text === "100.0" ? ">99.9%" : `${text}%`;
}

/** With the digits that the commands print. @param {number} nanoseconds @param {number} decimals */
export function duration(nanoseconds, decimals = 2) {
  const digits = String(nanoseconds);
  const unit = Math.min(3, Math.floor((digits.length - 1) / 3));
  const point = digits.length - 3 * unit;
  const fraction = digits.slice(point, point + decimals);
  return `${digits.slice(0, point)}${fraction && `.${fraction}`} ${["ns", "µs", "ms", "s"][unit]}`;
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
