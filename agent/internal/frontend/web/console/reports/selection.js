// What a report is asked for. It is kept in the page's address, so that it can be bookmarked.
import { addDays, dateOf, firstDate, minute } from "./calendar.js";

const day = 86_400_000;

/** How many days the default period goes back, by the period of its rows. @type {Record<string, number>} */
const usualDays = { shift: 7, day: 30, week: 84, month: 365, year: 730 };

/** A point of one input or, if `input` is empty, of all that have it.
 * @typedef {{input: string, name: string, counter: boolean, devices: number}} PointChoice */

/** @param {Pipeline} pipeline @returns {PointChoice[]} */
function pointChoices(pipeline) {
  const own = pipeline.inputs.flatMap((input) =>
    input.points.filter((p) => p.numeric).map((p) => ({ input: input.name, name: p.name, counter: p.counter, devices: input.devices })));
  const shared = [...new Set(own.map((p) => p.name))]
    .map((name) => own.filter((p) => p.name === name))
    .filter((alike) => alike.length > 1)
    .map((alike) => ({ ...alike[0], input: "", devices: alike.reduce((sum, p) => sum + p.devices, 0) }));
  return [...own, ...shared];
}

export class Selection {
  /** @param {import("../lib/page.js").Page} page */
  constructor(page) {
    this.page = page;
    this.points = pointChoices(page.pipeline);
  }

  get pipeline() {
    return this.page.pipeline;
  }

  get point() {
    const input = this.page.get("input");
    const name = this.page.get("point");
    const candidates = this.points.filter((p) => (!input || p.input === input) && (!name || p.name === name));
    const exact = candidates.find((p) => p.input === input && p.name === name);
    // A bookmark may name a point that has left the pipeline. The agent then reports its history, or says what is wrong.
    if (!candidates.length) return { input, name, counter: true, devices: 0 };
    return exact ?? candidates.find((p) => p.counter) ?? candidates[0];
  }

  /** As `--by` takes it: "tariff" alone is the whole period. */
  get by() {
    return this.page.get("by") || "hour";
  }

  /** The period of a row, or "" for the whole. */
  get period() {
    return this.by === "tariff" ? "" : this.by;
  }

  /** The names by which the rows of this period can be split. */
  get splits() {
    const byShift = this.pipeline.shifts && ["day", "week", "month", "year"].includes(this.period);
    const byTariff = this.pipeline.tariffs && this.point.counter && this.period !== "";
    return [...(byShift ? ["shift"] : []), ...(byTariff ? ["tariff"] : [])];
  }

  get split() {
    return this.page.get("split").split(",").filter((name) => this.splits.includes(name));
  }

  get groupBy() {
    return this.page.get("group_by");
  }

  get tags() {
    return [...this.page.params].filter(([name]) => name.startsWith("tag.")).map(([name, value]) => [name.slice("tag.".length), value]);
  }

  /** The parameters of `GET /api/v1/report`. */
  query() {
    return {
      input: this.point.input,
      point: this.point.name,
      device: this.page.get("device"),
      tag: this.tags.map(([name, value]) => `${name}=${value}`),
      group_by: this.groupBy,
      present_tags: this.page.get("present_tags"),
      by: [this.by, ...this.split],
      from: this.page.get("from") || this.#usualFrom(),
      to: this.page.get("to"),
    };
  }

  /** Begins with a whole period, so that the first row is not cut short. */
  #usualFrom() {
    const { pipeline, period } = this;
    const now = Date.parse(pipeline.time);
    const to = this.page.get("to");
    const end = Math.min(now, Date.parse(to) || now);
    if (period === "15m" || period === "hour") return minute(end - day).slice(0, 13) + ":00";
    const today = dateOf(now, pipeline.day_start);
    const lastDate = isDate(to) && to <= today ? addDays(to, -1) : dateOf(end, pipeline.day_start);
    if (period === "") return firstDate("month", lastDate);
    const date = firstDate(period, addDays(lastDate, -(usualDays[period] ?? usualDays.day)));
    const byShift = pipeline.shifts && (period === "shift" || this.split.includes("shift"));
    return byShift ? `${date} ${pipeline.shift_day_starts.at(-1)}` : date;
  }
}

/** @param {string} text */
const isDate = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));
