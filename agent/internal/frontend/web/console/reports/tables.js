// The tables of a report's groups, meters, rows and notes.
import { h } from "../lib/dom.js";
import { dateTime, figure, number, unknown } from "../lib/format.js";
import { state, table } from "../lib/parts.js";
import { t, wordFor } from "../lib/words.js";
import { minute, Periods } from "./calendar.js";
import { completeCell, consumptionCell, costCell, nameCell, pagedCard, rateUnit, shiftName, signed, tariffName } from "./cells.js";
import { overlapNote } from "./ranking.js";
import { flatten, treeOf } from "./tree.js";

/** @typedef {import("./quantities.js").Quantity} Quantity */
/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {import("../lib/parts.js").Column<ReportRow>} Column */

const pageSize = 15;

/** @param {ReportRow} row */
function peakCell(row) {
  if (row.peak_demand == null || !row.peak_at) return unknown;
  return [figure(row.peak_demand), " ", h("small", {}, `(${minute(row.peak_at).slice(5)})`)];
}

/** The columns with which every table of rows ends. @param {Quantity} quantity @param {ReportRow[]} rows @returns {Column[]} */
function figureColumns({ counter, unit }, rows) {
  /** @type {Column} */
  const complete = [t("Complete"), completeCell, "number"];
  if (!counter) {
    return [[t("Lowest"), (r) => figure(r.min), "number"], [t("Mean"), (r) => figure(r.mean), "number"], [t("Highest"), (r) => figure(r.max), "number"], complete];
  }
  return [
    [`${t("Consumption")} ${unit}`, consumptionCell, "number"],
    rows.some((r) => r.price != null && r.tariff) && [t("Price"), (r) => number(r.price), "number"],
    rows.some((r) => r.cost != null) && [t("Cost"), costCell, "number"],
    rows.some((r) => r.peak_demand != null) && [`${t("Peak demand")} ${rateUnit(unit)}`, peakCell, "number"],
    complete,
  ];
}

/** @param {ReportRow[]} rows @returns {Column[]} */
function readingColumns(rows) {
  if (!rows.some((r) => r.opening != null)) return [];
  return [[t("Opening reading"), (r) => number(r.opening), "number"], [t("Closing reading"), (r) => number(r.closing), "number"]];
}

/** Devices of several inputs can share a name. @param {ReportRow[]} rows @returns {Column} */
const inputColumn = (rows) => rows.some((r) => r.input !== rows[0].input) && [t("Input"), (r) => r.input];

/** @param {Quantity} quantity @param {Selection} selection */
export function groupsCard(quantity, selection) {
  const { groups } = quantity;
  /** @type {Column[]} */
  const columns = [[selection.groupBy, nameCell], ...figureColumns(quantity, groups)];
  return groups.length > 0 && pagedCard("groups", t("Groups"), groups, pageSize, (rows) => table(rows, columns), quantity.counter && overlapNote(quantity));
}

/** @param {Quantity} quantity */
export function metersCard(quantity) {
  const { meters, counter } = quantity;
  const lines = flatten(treeOf([...meters.filter((m) => !m.virtual), ...meters.filter((m) => m.virtual)]));
  const depths = new Map(lines.map((line) => [line.row, line.depth]));
  const name = (/** @type {ReportRow} */ r) =>
    h("span", { class: "indented", style: `--depth: ${depths.get(r)}` }, nameCell(r), counter && r.parent && h("small", {}, t("part of {0}", r.parent)));
  const tags = (/** @type {ReportRow} */ r) => Object.entries(r.tags ?? {}).map(([tag, value]) => [h("span", { class: "tag", title: tag }, value), " "]);
  const hasRatio = meters.some((m) => m.ratio && m.ratio !== 1);
  /** @type {Column[]} */
  const columns = [
    inputColumn(meters),
    [counter ? t("Meter") : t("Device"), name],
    meters.some((m) => Object.keys(m.tags ?? {}).length) && [t("Tags"), tags, "words"],
    hasRatio && [t("Ratio"), (r) => number(r.ratio || null), "number"],
    ...readingColumns(meters),
    ...figureColumns(quantity, meters),
  ];
  const footer = counter && hasRatio && t("The readings include the ratio.");
  return lines.length > 0 && pagedCard("meters", counter ? t("Meters") : t("Devices"), [...depths.keys()], pageSize, (rows) => table(rows, columns), footer);
}

/** @param {Quantity} quantity @param {Selection} selection */
export function rowsCard(quantity, { groupBy, period, split, pipeline }) {
  const periods = new Periods(period, split.includes("shift"), pipeline);
  const { rows } = quantity;
  /** @type {Column[]} */
  const columns = [
    inputColumn(rows),
    [groupBy || t("Device"), nameCell],
    [t("Period"), (r) => [periods.name(r), " ", h("small", {}, periods.shortfall(r))]],
    rows.some((r) => r.shift) && [t("Shift"), (r) => shiftName(r.shift)],
    rows.some((r) => r.tariff) && [t("Tariff"), (r) => tariffName(r.tariff)],
    ...readingColumns(rows),
    ...figureColumns(quantity, rows),
  ];
  return rows.length > 0 && pagedCard("rows", t("Rows"), rows, pageSize, (page) => table(page, columns));
}

const noteKinds = { declared: t("Declared"), glitch: t("Glitch"), inferred: t("Inferred"), unexplained: t("Not booked") };

/** @type {Record<string, import("../lib/parts.js").Tone>} */
const noteTones = { declared: "good", glitch: "good", inferred: "uncertain", unexplained: "bad" };

/** Lists each step that was not ordinary. A virtual meter only repeats the notes of its members.
 * @param {ReportRow[]} meters */
export function notesCard(meters) {
  const measured = meters.some((m) => !m.virtual) ? meters.filter((m) => !m.virtual) : meters;
  const notes = measured.flatMap((meter) => (meter.notes ?? []).map((note) => ({ ...note, meter })));
  notes.sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  return notes.length > 0 && pagedCard("notes", t("Notes"), notes, pageSize, (page) => table(page, [
    [t("Time"), (n) => dateTime(n.time)],
    [t("Meter"), (n) => n.device ?? n.meter.device],
    [t("Kind"), (n) => state(noteTones[n.kind] ?? "", wordFor(noteKinds, n.kind))],
    [t("Amount"), (n) => `${signed(n.amount)} ${n.meter.unit}`, "number"],
    [t("Note"), (n) => n.text, "words"],
  ]));
}
