// The largest consumers. What another meter already counts is set below it, and is never ranked beside it.
import { h } from "../lib/dom.js";
import { figure } from "../lib/format.js";
import { cardHead, meter } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { isRough, nameList, nameOf } from "./cells.js";
import { parentFinder, treeOf } from "./tree.js";

/** @typedef {import("./tree.js").Branch} Branch */

const maxLines = 10;

/** Fills the lines level by level, so that one meter's parts do not push out a larger meter.
 * @param {Branch[]} roots */
function largest(roots) {
  /** @type {Set<Branch>} */
  const chosen = new Set();
  let level = roots;
  while (level.length && chosen.size < maxLines) {
    const taken = level.toSorted((a, b) => byConsumption(a.row, b.row)).slice(0, maxLines - chosen.size);
    for (const branch of taken) chosen.add(branch);
    level = taken.flatMap((branch) => branch.children);
  }
  /** @param {Branch[]} branches @returns {Branch[]} */
  const inOrder = (branches) => branches.filter((b) => chosen.has(b)).flatMap((b) => [b, ...inOrder(b.children)]);
  return inOrder(roots);
}

/** @param {ReportRow} a @param {ReportRow} b */
const byConsumption = (a, b) => (b.consumption ?? 0) - (a.consumption ?? 0);

/** Says so if one group can hold what another holds too.
 * @param {import("./quantities.js").Quantity} quantity */
export function overlapNote({ meters }) {
  const parentOf = parentFinder(meters);
  return meters.some((m) => m.virtual || parentOf(m)) && t("Groups need not add up to the total: a main meter in one group also counts its sub-meters in others.");
}

/** @param {import("./quantities.js").Quantity} quantity */
export function ranking(quantity) {
  const grouped = quantity.groups.length > 0;
  const candidates = (grouped ? quantity.groups : quantity.meters.filter((m) => !m.virtual)).toSorted(byConsumption);
  if (!quantity.counter || candidates.length < 2) return null;
  const lines = largest(grouped ? candidates.map((row) => ({ row, depth: 0, children: [] })) : treeOf(candidates));
  const top = Math.max(...lines.map((line) => line.row.consumption ?? 0));
  const note = grouped ? overlapNote(quantity) : lines.some((line) => line.depth > 0) && t("A sub-meter is part of the meter above it, and is not added again.");
  // What is unknown may be the largest of all.
  const unranked = candidates.filter((row) => row.consumption === null && !lines.some((line) => line.row === row)).map(nameOf);
  const notes = [unranked.length > 0 && t("Unknown, and so not ranked: {0}", nameList(unranked, 5)), note].filter(Boolean);
  return h("section", "card ranking", cardHead([t("Largest consumers"), " ", h("small", {}, quantity.unit)]),
    h("div", "pad ranks", lines.map(({ row, depth }) => h("div", { class: depth > 0 && "part", style: `--depth: ${depth}` },
      h("span", "indented", depth > 0 && h("small", {}, t("of which"), " "), nameOf(row)),
      row.consumption == null ? h("span") : meter(row.consumption / top),
      h("span", "number", row.consumption == null ? t("Unknown") : [isRough(row) && "≈ ", figure(row.consumption)])))),
    notes.length > 0 && h("footer", "soft", notes.map((text) => h("p", {}, text))));
}
