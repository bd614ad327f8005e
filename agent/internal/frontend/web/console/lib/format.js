import { t } from "./words.js";

export const unknown = "–";

/** @type {Intl.DateTimeFormat} */
let clock;

/** Has times shown as the agent's reports show them, and returns the zone's name.
 * @param {Pipeline} p */
export function useZone(p) {
  const minutes = p.utc_offset_seconds / 60;
  const offset = (minutes < 0 ? "-" : "+") + new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  const browsers = -new Date(p.time).getTimezoneOffset() === minutes;
  for (const timeZone of [p.timezone || (browsers ? undefined : offset), undefined]) {
    try {
      clock = new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" });
      break;
    } catch {
      // A browser that does not know the zone shows its own, and names that.
    }
  }
  return zone();
}

export const zone = () => clock.resolvedOptions().timeZone;

/** 2026-01-05 08:00:00 @param {string | number} time */
export const dateTime = (time) => clock.format(new Date(time));

/** Leaves out the date if it is today's. @param {string | number} time */
export function when(time) {
  const text = dateTime(time);
  return text.startsWith(dateTime(Date.now()).slice(0, 10)) ? text.slice(11) : text;
}

/** Labels a time on an axis whose ticks are so far apart. @param {number} ms @param {number} step in ms */
export function tick(ms, step) {
  const text = dateTime(ms);
  if (step >= 86_400_000 || (step >= 3_600_000 && text.endsWith("00:00:00"))) return text.slice(5, 10);
  return text.slice(11, step >= 60_000 ? 16 : 19);
}

/** @type {Intl.NumberFormat[]} */
const withDecimals = [];

/** @param {number} n @param {number} decimals */
export function fixed(n, decimals) {
  withDecimals[decimals] ??= new Intl.NumberFormat("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay: "negative" });
  return withDecimals[decimals].format(n);
}

const plain = new Intl.NumberFormat("en", { maximumSignificantDigits: 12 });

/** @param {number | null | undefined} n */
export const number = (n) => (n == null ? unknown : plain.format(n));

/** A measured or summed figure, to at least four digits. @param {number | null | undefined} n */
export const figure = (n) => (n == null ? unknown : Math.abs(n) >= 10 ? fixed(n, 2) : number(Number(n.toPrecision(4))));

/** Rounds down, so that nothing short of all shows as 100 %. @param {number} part @param {number} [all] */
export function percent(part, all = 1) {
  if (!all) return unknown;
  return part === all ? "100 %" : fixed(Math.min(9999, Math.floor((part / all) * 1e4 + 1e-9)) / 100, 2) + " %";
}

/** The share of a count's slots that are Good. @param {Count} count */
export const goodShare = (count) => (count.unknown ? unknown : percent(count.good, count.expected));

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(n, 1)) / 3));
  return `${number(Number((n / 1000 ** power).toPrecision(3)))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** Rounds down. @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return t("{0} s", Math.floor(seconds * 10) / 10);
  if (seconds < 7200) return t("{0} min", Math.floor(seconds / 60));
  if (seconds < 2 * 86_400) return t("{0} h", Math.floor(seconds / 3600));
  if (seconds < 730 * 86_400) return t("{0} days", Math.floor(seconds / 86_400));
  return t("{0} years", Math.floor(seconds / 86_400 / 365));
}

/** @param {number | undefined} mm */
export const metres = (mm) => (mm == null ? unknown : fixed(mm / 1000, 3) + " m");
