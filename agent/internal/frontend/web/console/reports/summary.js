// The figures at the top of a report, and how far they can be trusted.
import { h } from "../lib/dom.js";
import { figure, unknown } from "../lib/format.js";
import { completeness, figures } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { minute } from "./calendar.js";
import { costCell, hasOpenQuestion, isRough, nameList, rateUnit } from "./cells.js";

/** @typedef {import("./quantities.js").Quantity} Quantity */

const maxNames = 20;

/** Names the meters that were selected and have no figure. @param {FullReport} report */
export function missingNote(report) {
  // The agent's own list has only counters.
  const withoutValues = report.meters.filter((m) => m.mean === null);
  const names = new Set([...[...report.missing, ...withoutValues].map((m) => m.device ?? ""), ...report.totals.flatMap((total) => total.missing ?? [])]);
  return names.size > 0 && h("p", "note missing", t("These meters have no figure in this period, and are not taken for 0: {0}", nameList([...names], maxNames)));
}

/** @param {FullReport} report */
export function lossNote({ whole_from: wholeFrom }) {
  return wholeFrom && h("p", "note bad", t("The store has lost or removed readings from before {0}, and this report lacks them.", minute(wholeFrom)));
}

/** Says why the consumption is less than measured, or returns "" if nothing speaks against it.
 * @param {ReportRow} total @param {Quantity} quantity @param {FullReport} report */
function doubtOf(total, quantity, report) {
  if (total.missing?.length) return t("no figure for {0}", nameList(total.missing, 3));
  if (total.consumption === null) return t("nothing was measured");
  if (report.unreachable?.length) return t("without the members that cannot be reached");
  if (report.whole_from) return t("without the readings that were lost");
  if (hasOpenQuestion(total)) return t("without what the open questions hold");
  if (total.partial) return t("the readings cover only part of the period");
  if (report.questions.length) return t("some meters have open questions");
  const lists = [[total], quantity.periodTotals, quantity.tariffs, quantity.meters, quantity.groups, quantity.rows];
  if (report.missing.length || lists.some((rows) => rows.some(isRough))) return t("partly estimated or unknown");
  return "";
}

/** @param {ReportRow} total @param {Quantity} quantity @param {FullReport} report */
function counterFigures(total, quantity, report) {
  const doubt = doubtOf(total, quantity, report);
  const corrected = report.corrections.some((c) => !c.undone && c.kind !== "rename");
  /** @type {import("../lib/parts.js").Tone} */
  const tone = doubt ? "uncertain" : "";
  const list = [{
    name: t("Consumption"),
    value: total.consumption === null ? t("Unknown") : `${figure(total.consumption)} ${total.unit}`,
    note: doubt || (corrected ? t("measured, with corrections") : t("all of it measured")),
    tone,
  }];
  if (quantity.tariffs.length) {
    const unpriced = quantity.tariffs.some((row) => row.consumption && row.price == null && row.cost == null);
    const note = [doubt, unpriced && t("without what no tariff covers")].filter(Boolean).join("; ");
    list.push({ name: t("Cost"), value: total.cost == null ? t("Unknown") : costCell(total), note, tone });
  }
  if (total.peak_demand != null && total.peak_at) {
    const value = `${figure(total.peak_demand)} ${rateUnit(total.unit)}`;
    list.push({ name: t("Peak demand"), value, note: t("the quarter hour from {0}", minute(total.peak_at)), tone: total.partial ? tone : "" });
  } else if (total.consumption !== null) {
    list.push({ name: t("Peak demand"), value: unknown, note: t("needs a reading in each quarter hour"), tone: "" });
  }
  return list;
}

/** @param {ReportRow} total */
function statisticsFigures(total) {
  const measure = (/** @type {number | null | undefined} */ n) => (n == null ? unknown : `${figure(n)} ${total.unit}`);
  return [{ name: t("Lowest"), value: measure(total.min) }, { name: t("Mean"), value: measure(total.mean) }, { name: t("Highest"), value: measure(total.max) }];
}

/** Time in which a device was not recorded has no slots, so 100 % need not mean the whole period. @param {ReportRow} total */
function completenessFigure(total) {
  const shown = completeness(total);
  return total.partial || total.missing?.length ? { ...shown, note: shown.note + t("; time with no record is not counted") } : shown;
}

/** @param {Quantity} quantity @param {FullReport} report @param {import("./selection.js").Selection} selection */
export function summary(quantity, report, selection) {
  const { total } = quantity;
  if (!total) return null;
  const from = Date.parse(report.from ?? total.from);
  const to = Math.max(from, Math.min(Date.parse(selection.pipeline.time), Date.parse(report.to ?? total.to)));
  const devices = new Set(quantity.meters.filter((m) => !m.virtual).map((m) => JSON.stringify([m.site, m.input, m.device])));
  return figures([
    ...(quantity.counter ? counterFigures(total, quantity, report) : statisticsFigures(total)),
    completenessFigure(total),
    { name: t("Devices"), value: (devices.size || quantity.meters.length).toLocaleString("en"), note: `${minute(from)} – ${minute(to)}` },
  ]);
}
