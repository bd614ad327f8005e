// The agent's days, weeks, months and years, which begin at its `day_start` and not always at midnight.
import { dateTime } from "../lib/format.js";
import { t } from "../lib/words.js";

const hour = 3_600_000;

/** @param {string} date such as 2026-01-05 @param {number} days */
export const addDays = (date, days) => new Date(Date.parse(date) + days * 24 * hour).toISOString().slice(0, 10);

/** Returns the first date of the period that holds a date. A week begins on Monday.
 * @param {string} period @param {string} date */
export function firstDate(period, date) {
  if (period === "year") return date.slice(0, 4) + "-01-01";
  if (period === "month") return date.slice(0, 7) + "-01";
  if (period === "week") return addDays(date, -((new Date(date).getUTCDay() + 6) % 7));
  return date;
}

/** Returns the date to which a time belongs. If days start at 08:00, 07:00 belongs to the day before.
 * @param {number} time @param {string} dayStart */
export function dateOf(time, dayStart) {
  const [date, clock] = dateTime(time).split(" ");
  return clock < dayStart ? addDays(date, -1) : date;
}

/** @param {string | number} time */
export const minute = (time) => dateTime(time).slice(0, 16);

/** @param {string | number} time */
const timeOfDay = (time) => minute(time).slice(11);

/** Names the periods of one report's rows. */
export class Periods {
  /** @param {string} period "" for the whole of the report @param {boolean} splitByShift @param {Pipeline} pipeline */
  constructor(period, splitByShift, pipeline) {
    this.period = period;
    this.now = Date.parse(pipeline.time);
    this.shiftChanges = pipeline.shift_changes;
    // A day that is split by shift lasts until its last shift ends, which can differ by weekday.
    this.dayStarts = splitByShift ? pipeline.shift_day_starts : [pipeline.day_start];
  }

  /** Returns the first date of the period that holds a row's edge, or a time just before it.
   * @param {number} edge @param {number} [offset] in milliseconds */
  #firstDateAt(edge, offset = 0) {
    const dayStart = this.dayStarts.find((start) => start === timeOfDay(edge)) ?? this.dayStarts[this.dayStarts.length - 1];
    return firstDate(this.period, dateOf(edge + offset, dayStart));
  }

  /** @param {ReportRow} row */
  name(row) {
    const date = this.#firstDateAt(Date.parse(row.from));
    switch (this.period) {
      case "year": return date.slice(0, 4);
      case "month": return date.slice(0, 7);
      case "week": return t("Week of {0}", date);
      case "day": return date;
      case "shift": return `${minute(row.from)} – ${timeOfDay(row.to)}`;
      case "": return `${minute(row.from)} – ${minute(row.to)}`;
      default: return minute(row.from);
    }
  }

  /** A short name, for a chart's axis. @param {ReportRow} row */
  tick(row) {
    if (this.period === "year" || this.period === "month") return this.name(row);
    if (this.period === "week" || this.period === "day") return this.#firstDateAt(Date.parse(row.from)).slice(5);
    return minute(row.from).slice(5);
  }

  /** @param {number} from @param {number} to */
  #isCutShort(from, to) {
    if (this.period === "" || this.period === "15m") return false;
    if (this.period === "hour") return to - from < hour;
    if (this.period === "shift") return [from, to].some((edge) => !this.shiftChanges.includes(timeOfDay(edge)));
    return [from, to].some((edge) => this.#firstDateAt(edge, -1) === this.#firstDateAt(edge));
  }

  /** Says so if a row is less than its whole period. @param {ReportRow} row */
  shortfall(row) {
    const from = Date.parse(row.from);
    const to = Date.parse(row.to);
    if (this.#isCutShort(from, to)) return t("only {0} to {1}", minute(from).slice(5), minute(Math.max(from, Math.min(to, this.now))).slice(5));
    return to > this.now ? t("so far") : "";
  }
}
