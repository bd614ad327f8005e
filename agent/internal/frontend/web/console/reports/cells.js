// How the report's tables show a row's name, its figures, and what is doubtful about them.
import { h, show } from "../lib/dom.js";
import { figure, fixed, number, percent, unknown } from "../lib/format.js";
import { cardHead, pager, state } from "../lib/parts.js";
import { t } from "../lib/words.js";

/** @typedef {import("../lib/dom.js").Content} Content */

/** Steps that are not booked can cancel out, so their sum does not tell. @param {ReportRow} row */
export const hasOpenQuestion = (row) => !!row.unbooked || !!row.notes?.some((note) => note.kind === "unexplained");

/** Whether a counter's figure is anything less than measured. @param {ReportRow} row */
export const isRough = (row) => row.consumption === null || row.estimated || !!row.partial || !!row.missing?.length || hasOpenQuestion(row);

/** @param {ReportRow} row */
export const nameOf = (row) => row.group ?? row.device ?? "";

/** @param {ReportRow} row */
export const nameCell = (row) => [nameOf(row), " ", row.virtual && h("span", "tag", t("Virtual"))];

/** @param {string | undefined} name */
export function tariffName(name) {
  return name === "(no tariff)" ? t("No tariff") : name;
}

/** @param {string | undefined} name */
export function shiftName(name) {
  return name === "(no shift)" ? t("No shift") : name;
}

/** @param {string[]} names @param {number} max */
export function nameList(names, max) {
  return names.slice(0, max).join(", ") + (names.length > max ? ", " + t("{0} more", names.length - max) : "");
}

/** A sum of tariffs has its cost as the workbook rounds it, so that the two agree to the cent. @param {ReportRow} row */
export function costCell(row) {
  const cost = row.billed ?? row.cost;
  return cost == null ? unknown : fixed(cost, 2);
}

/** @param {number} amount */
export const signed = (amount) => (amount > 0 ? "+" : "") + number(amount);

/** The unit of a counter's rate for each hour. @param {string} unit */
export function rateUnit(unit) {
  return /^[kMG]?(W|var|VA)h$/i.test(unit) ? unit.slice(0, -1) : unit + "/h";
}

/** @param {ReportRow} row */
export function doubts(row) {
  return [
    !!row.missing?.length && state("absent", t("Lacks {0}", nameList(row.missing, 2)), nameList(row.missing, 50)),
    hasOpenQuestion(row) && state("bad", t("Not booked: {0}", signed(row.unbooked ?? 0))),
    row.partial ? state("uncertain", t("Part of the period")) : row.estimated && state("uncertain", t("Estimated")),
  ];
}

/** @param {ReportRow} row */
export const consumptionCell = (row) => h("span", "doubted", doubts(row), h("span", {}, figure(row.consumption)));

/** A sum would look complete if the member that it lacks has no slots at all. @param {ReportRow} row */
export function completeCell(row) {
  const hidesMember = !!row.missing?.length && row.good === row.expected;
  return row.expected && row.good !== null && !hidesMember ? percent(row.good, row.expected) : unknown;
}

/** A card that shows a long list one page at a time.
 * @template Item
 * @param {string} name the card's class @param {Content} title @param {Item[]} items @param {number} pageSize
 * @param {(items: Item[]) => Node} draw @param {Content} [footer] */
export function pagedCard(name, title, items, pageSize, draw, footer) {
  const head = cardHead(title);
  const content = h("div");
  /** @param {number} offset */
  function turn(offset) {
    // The head is changed in place, so that the pager keeps the focus.
    show(head, h("h2", {}, title), pager(offset, pageSize, items.length, turn));
    content.replaceChildren(draw(items.slice(offset, offset + pageSize)));
  }
  turn(0);
  return h("section", "card " + name, head, content, footer && h("footer", "soft", footer));
}
