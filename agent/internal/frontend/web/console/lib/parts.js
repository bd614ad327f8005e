// What several pages are made of.
import { h } from "./dom.js";
import { goodShare } from "./format.js";
import { t, wordFor } from "./words.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {"good" | "uncertain" | "bad" | "absent" | ""} Tone */

const qualities = {
  Good: t("Good"),
  Uncertain: t("Not checked"),
  UncertainEngineeringUnitsExceeded: t("Out of range"),
  UncertainSensorNotAccurate: t("Changed too fast"),
  BadTimeout: t("No answer"),
  BadNoCommunication: t("Unreachable"),
  BadCommunicationError: t("Garbled answer"),
  BadConfigurationError: t("Wrong settings"),
  BadDeviceFailure: t("Device fault"),
  BadSensorFailure: t("Sensor fault"),
  BadResourceUnavailable: t("Not polled in time"),
  BadOutOfService: t("Not collected"),
  BadDataLost: t("Data lost"),
};

/** @param {Quality} quality */
export const qualityName = (quality) => wordFor(qualities, quality);

/** @param {Quality} quality @returns {Tone} */
export function toneOf(quality) {
  if (quality === "Good") return "good";
  return quality === "BadOutOfService" ? "absent" : quality.startsWith("Uncertain") ? "uncertain" : "bad";
}

/** A state, told by shape and word as well as by colour. @param {Tone} tone @param {string} text @param {string} [title] */
export const state = (tone, text, title) => h("span", { class: "state " + tone, title }, text);

/** @param {Quality | undefined} quality @param {string} [reason] */
export function qualityState(quality, reason) {
  return quality ? state(toneOf(quality), qualityName(quality), reason ? `${quality}: ${reason}` : quality) : state("", t("Waiting"));
}

/** @param {Content} title @param {Content} [aside] */
export const cardHead = (title, aside) => h("header", "row apart", h("h2", {}, title), aside);

/** @param {Content} title @param {Content[]} content */
export const card = (title, ...content) => h("section", "card", cardHead(title), ...content);

/** @param {string} text */
export const empty = (text) => h("p", "empty", text);

/** @param {{name: string, value: string, note?: string, tone?: Tone | false}[]} list */
export function figures(list) {
  return h("dl", "figures", list.map((f) => h("div", f.tone || "", h("dt", {}, f.name), h("dd", {}, f.value), h("dd", {}, f.note))));
}

/** Slots that nobody was to poll are in no share, so they are named beside it. @param {Count & {uncounted?: number}} count */
export const completeness = (count) => ({
  name: t("Complete"), value: goodShare(count),
  note: count.unknown ? t("Old days have only their totals, and this period cuts one.")
    : t("{0} of {1} slots are Good", count.good, count.expected) + (count.uncounted ? t("; {0} more were not polled, and are not counted", count.uncounted) : ""),
});

/** A column that is false is left out.
 * @template Row @typedef {[title: string, cell: (row: Row) => Content, kind?: "number" | "words"] | false} Column */

/** @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {string} [otherwise] what to say if there are no rows */
export function table(rows, columns, otherwise = "") {
  if (!rows.length) return empty(otherwise);
  const shown = columns.filter((c) => c !== false);
  return h("div", "scroll", h("table", shown.length > 3 || shown.some(([, , kind]) => kind === "words") ? "wordy" : "",
    h("thead", {}, h("tr", {}, shown.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, shown.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title || undefined }, cell(row))))))));
}

/** @param {[look: string, text: string][]} entries */
export const legend = (entries) => h("div", "legend", entries.map(([look, text]) => h("span", {}, h("i", look), text)));

/** @param {number} share */
export const meter = (share) => h("div", "meter", h("i", { style: `width: ${100 * Math.max(0, Math.min(1, share || 0))}%` }));

/** @param {string} text @param {() => unknown} onclick @param {import("./dom.js").Attributes} [more] */
export const button = (text, onclick, more) => h("button", { type: "button", onclick, ...more }, text);

/** @param {[value: string, text: string][]} options @param {string} chosen @param {(value: string) => void} choose */
export function choices(options, chosen, choose) {
  return h("div", { class: "choices", role: "group" }, options.map(([value, text]) => button(text, () => choose(value), { "aria-pressed": String(value === chosen) })));
}

/** @param {string} name @param {string[][]} options each a value and its text @param {string} chosen @param {(value: string) => void} choose */
export function select(name, options, chosen, choose) {
  return h("select", { "aria-label": name, onchange: (e) => choose(valueOf(e)) },
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

/** @param {Event} event */
export const valueOf = (event) => /** @type {HTMLInputElement} */ (event.target).value;

/** @param {number} offset @param {number} size @param {number} total @param {(offset: number) => void} turn */
export function pager(offset, size, total, turn) {
  return (total > size || offset > 0) && h("div", "row",
    h("small", {}, t("{0} to {1} of {2}", Math.min(offset + 1, total), Math.min(offset + size, total), total)),
    h("div", "choices", button(t("Previous"), () => turn(Math.max(0, offset - size)), { disabled: offset === 0 }),
      button(t("Next"), () => turn(offset + size), { disabled: offset + size >= total })));
}

/** @type {[string, string][]} */
export const periods = [["-15m", t("{0} min", 15)], ["-1h", t("{0} h", 1)], ["-6h", t("{0} h", 6)], ["-24h", t("{0} h", 24)], ["-7d", t("{0} d", 7)], ["-30d", t("{0} d", 30)]];

/** A period that shows some hundreds of slots. @param {Pipeline["inputs"]} inputs */
export function usualPeriod(inputs) {
  const seconds = Math.min(...inputs.map((i) => i.interval_seconds));
  return seconds <= 2 ? "-15m" : seconds <= 30 ? "-1h" : seconds <= 900 ? "-24h" : "-7d";
}
