// Meters in the order of their parents, so that a sub-meter is shown as a part of its main meter.

/** `depth` is how many of the listed meters are above this one.
 * @typedef {{row: ReportRow, depth: number, children: Branch[]}} Branch */

/** Returns a function that finds a meter's parent, if it is listed. @param {ReportRow[]} meters */
export function parentFinder(meters) {
  const byName = new Map(meters.map((m) => [`${m.input}/${m.device}`, m]));
  // A parent in another input is named as INPUT/DEVICE.
  return (/** @type {ReportRow} */ m) => (m.parent ? byName.get(`${m.input}/${m.parent}`) ?? byName.get(m.parent) : undefined);
}

/** Returns the meters that are part of no other in the list, with the rest below them. It keeps their order.
 * @param {ReportRow[]} meters */
export function treeOf(meters) {
  const parentOf = parentFinder(meters);
  /** @type {Map<ReportRow | undefined, ReportRow[]>} */
  const children = new Map();
  for (const meter of meters) {
    const parent = parentOf(meter);
    const siblings = children.get(parent) ?? [];
    siblings.push(meter);
    children.set(parent, siblings);
  }
  const placed = new Set();
  /** @param {ReportRow[]} rows @param {number} depth @returns {Branch[]} */
  function branches(rows, depth) {
    return rows.flatMap((row) => {
      if (placed.has(row)) return [];
      placed.add(row);
      return [{ row, depth, children: branches(children.get(row) ?? [], depth + 1) }];
    });
  }
  // Parents that were exchanged over time can form a ring, and its meters must still be listed.
  return [...branches(children.get(undefined) ?? [], 0), ...branches(meters, 0)];
}

/** @param {Branch[]} branches @returns {Branch[]} */
export const flatten = (branches) => branches.flatMap((branch) => [branch, ...flatten(branch.children)]);
