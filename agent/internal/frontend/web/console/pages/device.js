// One device: its trends, how it answers, and its gaps.
import { get, post } from "../lib/agent.js";
import { band, captioned, chart, colours, cursor, extremes, overTime, paint, triangle } from "../lib/chart.js";
import { h, show } from "../lib/dom.js";
import { lackingNote } from "../lib/fleet.js";
import { dateTime, duration, fixed, number, unknown, when } from "../lib/format.js";
import { link } from "../lib/page.js";
import { button, card, cardHead, choices, completeness, figures, legend, periods, qualityName, qualityState, state, table, toneOf, usualPeriod } from "../lib/parts.js";
import { t, wordFor } from "../lib/words.js";

/** @typedef {import("../lib/page.js").Page} Page */

const mostGaps = 100;
const mostTrends = 12;
const outlooks = {
  "being fetched": t("Being fetched"),
  "no source": t("No log can fill it"),
  "too old": t("Fetched only on request"),
  "gave up": t("Tried, and given up"),
  "check history.clock": t("The log's clock seems to be off; set history.clock"),
};

/** Makes a name into the glob that matches only it. @param {string} name */
const exactly = (name) => name.replace(/[\\*?[\]{}]/g, "\\$&");

/** @param {Page} page */
export function devicePage(page) {
  const name = { input: page.get("input"), device: page.get("device") };
  const [head, summary, key, plots, more, outcome, gapList] = [h("div", "row apart"), h("div", "stack"), h("div"), h("div"), h("div"), h("div"), h("div")];
  page.root.append(head, summary, h("section", "card", cardHead(t("Trends"), key), plots, more), outcome, gapList);
  /** @type {Map<string, ReturnType<typeof trendChart>>} */
  const charts = new Map();
  const look = (/** @type {string} */ from, to = "") => {
    page.set({ from, to });
    refresh();
  };
  const zoom = (/** @type {number} */ from, /** @type {number} */ to) => look(new Date(from).toISOString(), new Date(Math.max(to, from + 1000)).toISOString());
  let fetching = false;
  const fetchGaps = (/** @type {Gap[]} */ gaps) => page.attempt("backfill", async () => {
    fetching = true;
    show(outcome, h("p", "note good", t("Reading the device's log…")));
    try {
      /** @type {Fetched} */
      const { devices: [got] } = await post("backfill", { inputs: [exactly(name.input)], devices: [exactly(name.device)], from: gaps[0].from, to: gaps.at(-1)?.to });
      show(outcome, h("p", got.error ? "note bad" : "note good", t("The log gave {0} new values and replaced {1}.", got.added, got.replaced), " ", got.error));
    } catch (error) {
      show(outcome);
      throw error;
    } finally {
      fetching = false;
      refresh();
    }
  });

  const refresh = page.every(1000, async (signal) => {
    const from = page.get("from") || usualPeriod(page.pipeline.inputs.filter((i) => i.name === name.input));
    /** @type {Device} */
    const d = await get("device", { ...name, from, to: page.get("to") }, signal);
    // To ask for the gaps of a device that no store within reach knows is an error.
    const known = d.quality || d.last_success || d.polls.count > 0;
    /** @type {Gaps} */
    const found = known ? await get("gaps", { input: exactly(d.input), device: exactly(d.device), from: d.from, to: d.to }, signal) : { devices: [] };
    const { gaps, ...count } = found.devices.find((own) => own.site === page.pipeline.site) ?? { gaps: [], expected: 0, good: 0, uncounted: 0 };
    show(head, title(d), choices(periods, from, look));
    const removed = !!d.whole_from && h("p", "note lacking", t("The store has removed or lost readings of this period. They are whole from {0}.", dateTime(d.whole_from)));
    show(summary, lackingNote(d, found), removed, summarize(d, count));
    show(key, d.hourly ? h("small", {}, t("By the hour. Drag across a chart to see single values."))
      : legend([["line", t("Good")], ["suspect", t("Suspect")], ["ring", t("Backfilled")], ["imported", t("Imported")], ["gap", t("Gap")]]));
    const shown = page.get("all") ? d.trends : d.trends.slice(0, mostTrends);
    for (const trend of shown) {
      const drawn = charts.get(trend.point) ?? trendChart(page, zoom);
      if (!charts.has(trend.point)) plots.append(drawn.figure);
      charts.set(trend.point, drawn);
      drawn.set(d, trend, gaps.filter((g) => !g.counted && !g.unknown && (!g.points || g.points.includes(trend.point))));
    }
    show(more, shown.length < d.trends.length && h("p", "pad", button(t("Show all {0} points", d.trends.length), () => {
      page.set({ all: 1 });
      refresh();
    })));
    show(gapList, !!known && gapsCard(gaps, count, fetching, fetchGaps, zoom));
  });
}

/** @param {Device} d */
function title(d) {
  return h("div", {},
    h("small", {}, h("a", { href: link("") }, t("Roll call")), " / ", d.input, " · ", t("every {0}", duration(d.interval_seconds)), d.member && " · " + t("polled by {0}", d.member)),
    h("div", "row", h("h1", {}, d.device), !d.quality && d.unreachable ? state("uncertain", t("Not known")) : qualityState(d.quality, d.reason),
      Object.entries(d.tags ?? {}).map(([name, value]) => h("span", "tag", `${name}: ${value}`)), h("span", "soft", d.reason)));
}

/** @param {Device} d @param {Count & {uncounted: number}} count */
function summarize(d, count) {
  const { polls } = d;
  const ms = (/** @type {number | null} */ n) => (n === null ? unknown : `${number(n)} ms`);
  const since = polls.from === d.from ? "" : " " + t("since {0}", when(polls.from));
  const failed = polls.count ? fixed(Math.ceil((1e4 * polls.failed) / polls.count) / 100, polls.failed ? 2 : 0) + " %" : unknown;
  return figures([
    completeness(count),
    { name: t("Failure rate"), value: failed, note: t("{0} of {1} polls", polls.failed, polls.count) + since },
    { name: t("Answer time, median"), value: ms(polls.median_ms), note: t("from the slot's start") + since },
    { name: t("Answer time, 99th percentile"), value: ms(polls.p99_ms), note: t("from the slot's start") + since },
    { name: t("Last success"), value: d.last_success ? when(d.last_success).slice(-8) : d.last_success_unknown ? unknown : t("Never"), note: d.last_success && dateTime(d.last_success).slice(0, 10) },
  ]);
}

/** @param {Gap[]} gaps @param {Count & {uncounted: number}} count @param {boolean} busy @param {(gaps: Gap[]) => void} fetchGaps @param {(from: number, to: number) => void} zoom */
function gapsCard(gaps, { expected, uncounted }, busy, fetchGaps, zoom) {
  const noGap = expected ? t("No gap in this period.") : t("No slot is expected in this period.");
  const fillable = gaps.filter((g) => g.outlook !== "no source");
  const around = (/** @type {Gap} */ g) => {
    const [from, to] = [Date.parse(g.from), Date.parse(g.to)];
    const margin = Math.max(to - from, (20 * (to - from)) / g.slots);
    zoom(from - margin, to + margin);
  };
  const list = card(t("Gaps"), table(gaps.slice(-mostGaps).reverse(), [
    [t("From"), (g) => when(g.from)],
    [t("Up to"), (g) => when(g.to)],
    [t("Slots"), (g) => (g.unknown ? unknown : number(g.slots)), "number"],
    [t("Quality"), (g) => qualityState(g.quality)],
    [t("Reason"), (g) => [g.points?.join(", "), g.reason].filter(Boolean).join(": "), "words"],
    [t("Outlook"), (g) => h("span", "soft", wordFor(outlooks, g.outlook))],
    ["", (g) => [fillable.includes(g) && button(t("Fetch"), () => fetchGaps([g]), { disabled: busy, class: "fetch" }), " ", button(t("Show"), () => around(g))], "number"],
  ], uncounted ? t("No gap while it was polled. For {0} slots of this period it was not.", uncounted) : noGap), gaps.length > mostGaps && h("footer", "soft", t("The latest {0} of {1}.", mostGaps, gaps.length)));
  if (fillable.length > 1) list.firstElementChild?.append(button(t("Fetch all from the device's log"), () => fetchGaps(fillable), { disabled: busy }));
  return list;
}

/** @param {Page} page @param {(from: number, to: number) => void} zoom */
function trendChart(page, zoom) {
  /** @type {{d: Device, trend: Trend, gaps: Gap[]} | undefined} */
  let shown;
  const [caption, readout] = [h("span"), h("output")];
  const { series, bands } = extremes(1.25);
  const pointer = cursor("trends", zoom);
  const { box, plot } = chart(page.signal, 150, {
    ...overTime(), bands, cursor: pointer.cursor,
    series: [...series, { paths: () => null, points: { show: false } }], // suspect values, which only widen the scale here
    scales: { x: { range: () => (shown ? [Date.parse(shown.d.from), Date.parse(shown.d.to)] : [0, 1]) }, y: { range: padded } },
    hooks: {
      ...pointer.hooks,
      drawAxes: [(u) => shown?.gaps.forEach((g) => band(u, Date.parse(g.from), Date.parse(g.to),
        toneOf(g.quality) === "uncertain" ? { fill: "#e9a11622", cap: colours.suspect } : { fill: "#b8330f1a", cap: colours.bad }))],
      draw: [(u) => shown && marks(u, shown.d.times_ms, shown.trend)],
      setCursor: [(u) => shown && show(readout, describe(shown.d, shown.trend, u.cursor.idx))],
    },
  });
  return {
    figure: captioned(caption, readout, box),
    /** @param {Device} d @param {Trend} trend @param {Gap[]} gaps */
    set(d, trend, gaps) {
      shown = { d, trend, gaps };
      show(caption, trend.point, " ", h("small", {}, d.hourly && trend.counter ? t("{0} an hour", trend.unit) : trend.unit));
      show(readout, describe(d, trend, plot.cursor.idx));
      plot.setData([d.times_ms, trend.min, trend.max, trend.suspect]);
    },
  };
}

/** Leaves room under the line for the mark of imported values. @type {import("uplot").Range.Function} */
function padded(_, low, high) {
  if (low === null) return [0, 1];
  const room = 0.15 * (high - low || Math.abs(high) / 10 || 1);
  return [low - room, high + room];
}

/** Tells of a column or, with none, of the latest value. @param {Device} d @param {Trend} trend @param {number | null | undefined} i */
function describe(d, trend, i) {
  if (i == null || i >= d.times_ms.length) {
    const { latest } = trend;
    return latest && [d.latest_slot && when(d.latest_slot), " · ", latest.value && h("b", {}, `${latest.value} ${trend.unit}`), latest.quality !== "Good" && " " + qualityName(latest.quality)];
  }
  const [low, high, suspect] = [trend.min[i], trend.max[i], trend.suspect[i]];
  return [
    when(d.times_ms[i]),
    low !== null && `${low === high ? number(low) : `${number(low)} … ${number(high)}`} ${trend.unit}`,
    suspect !== null && `${t("Suspect")} ${number(suspect)}`,
    low === null && suspect === null && t("Gap"),
    trend.backfilled[i] !== null && t("Backfilled"),
    trend.imported[i] !== null && t("Imported"),
  ].filter(Boolean).join(" · ");
}

/** @param {import("uplot")} u @param {number[]} times @param {Trend} trend */
function marks(u, times, trend) {
  paint(u, (ctx, px) => {
    const each = (/** @type {Values} */ values, /** @type {(x: number, y: number) => void} */ mark) => {
      ctx.beginPath();
      values.forEach((v, i) => v === null || mark(u.valToPos(times[i], "x", true), u.valToPos(v, "y", true)));
    };
    const column = Math.max(2 * px, u.bbox.width / Math.max(100, times.length - 10));
    each(trend.imported, (x) => ctx.rect(x, u.bbox.top + u.bbox.height - 3 * px, Math.min(column, 4 * px), 3 * px));
    ctx.fillStyle = colours.imported;
    ctx.fill();
    each(trend.backfilled, (x, y) => {
      ctx.moveTo(x + 3 * px, y);
      ctx.arc(x, y, 3 * px, 0, 2 * Math.PI);
    });
    Object.assign(ctx, { strokeStyle: colours.backfilled, lineWidth: 1.5 * px });
    ctx.stroke();
    each(trend.suspect, (x, y) => triangle(ctx, x, y, 4.5 * px));
    Object.assign(ctx, { fillStyle: colours.suspect, strokeStyle: "#805500", lineWidth: px });
    ctx.stroke();
    ctx.fill();
  });
}
