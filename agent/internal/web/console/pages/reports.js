// Consumption and statistics, drawn and for download.
import { download, get } from "../lib/agent.js";
import { chart, colours, cursor, extremes, lonePoints, overTime } from "../lib/chart.js";
import { h, show } from "../lib/dom.js";
import { lackingNote } from "../lib/fleet.js";
import { dateTime, figure, percent, unknown } from "../lib/format.js";
import { button, card, cardHead, completeness, empty, figures, legend, meter, pager, select, state, table, valueOf } from "../lib/parts.js";
import { t } from "../lib/words.js";
import uPlot from "../vendor/uplot.js";

const pageSize = 25;
/** A report on more devices than this is made only when it is asked for. */
const mostUnasked = 500;
const groupings = [["hour", t("Hour")], ["day", t("Day")], ["month", t("Month")], ["tariff", t("Tariff")]];
const day = 86_400_000;

/** Begins with a whole hour, day or month, so that the first row is not cut short. @param {string} by @param {number} end */
function usualFrom(by, end) {
  if (by === "hour") return dateTime(end - day).slice(0, 13) + ":00";
  return by === "month" ? dateTime(end - 365 * day).slice(0, 7) + "-01" : dateTime(end - 30 * day).slice(0, 10);
}

/** @param {import("../lib/page.js").Page} page */
export function reportsPage(page) {
  const points = page.pipeline.inputs.flatMap((input) => input.points.filter((p) => p.numeric).map((p) => ({ ...p, input })));
  if (!points.length) return page.root.append(h("h1", {}, t("Reports")), h("div", "card", empty(t("The pipeline has no numeric point."))));
  const point = () => points.find((p) => p.input.name === page.get("input") && p.name === page.get("point")) ?? points.find((p) => p.counter) ?? points[0];
  const by = () => page.get("by") || "hour";
  const now = () => Date.parse(page.pipeline.time);
  const query = () => ({ input: point().input.name, point: point().name, device: page.get("device"), by: by(),
    from: page.get("from") || usualFrom(by(), Math.min(now(), Date.parse(page.get("to")) || Infinity)), to: page.get("to") });
  let asked = page.params.size > 0 || point().input.devices <= mostUnasked;
  const change = (/** @type {Record<string, string>} */ changes) => {
    asked = true;
    page.set(changes);
    refresh();
  };
  const field = (/** @type {string} */ text, /** @type {string} */ name, /** @type {Record<string, string>} */ more) =>
    h("label", {}, text, h("input", { ...more, value: page.get(name), onchange: (e) => change({ [name]: valueOf(e) }) }));
  const save = (/** @type {string} */ format) => () => page.attempt("download", () => download("report", { ...query(), format }, `report-${point().name}-${by()}.${format}`));
  const body = h("div", "stack");
  page.root.append(
    h("div", "row apart", h("h1", {}, t("Reports")), h("div", "row", button(t("Download CSV"), save("csv"), { id: "csv" }), button(t("Download Excel"), save("xlsx")))),
    h("div", "card pad row fields",
      h("label", {}, t("Point"), select(t("Point"), points.map((p, i) => [String(i), `${p.input.name} · ${p.name}`]), String(points.indexOf(point())),
        (i) => change({ input: points[Number(i)].input.name, point: points[Number(i)].name }))),
      h("label", {}, t("By"), select(t("By"), groupings.filter(([value]) => value !== "tariff" || page.pipeline.tariffs), by(), (value) => change({ by: value }))),
      field(t("From"), "from", { type: "date" }), field(t("Up to, not including"), "to", { type: "date" }),
      field(t("Devices"), "device", { placeholder: t("all, or a pattern: em-*") }),
      button(t("Show"), () => change({}), { class: "primary" })),
    body);

  const refresh = page.every(Infinity, async (signal) => {
    if (!asked) return;
    body.replaceChildren(h("div", "card", empty(t("Working…"))));
    const { rows, ...answer } = await /** @type {Promise<{rows: ReportRow[]} & Lacking>} */ (get("report", query(), signal)).finally(() => signal.aborted || body.replaceChildren());
    show(body, lackingNote(answer));
    if (!rows.length) return body.append(h("div", "card", empty(t("Nothing is stored for that period."))));
    const absent = page.get("device") ? 0 : point().input.devices - new Set(rows.map((r) => r.device)).size;
    if (absent > 0) body.append(h("p", "note", t("{0} of the input's {1} devices have nothing in this period, and are in no figure.", absent, point().input.devices)));
    const kinds = [...groups(by() === "tariff" ? rows : withLacking(rows), (r) => `${r.unit} ${"consumption" in r}`).values()];
    if (kinds.length > 1) body.append(h("p", "note", t("This point has had more than one unit or kind, and each is added up by itself.")));
    for (const own of kinds) {
      const counter = "consumption" in own[0];
      body.append(summarize(own, counter, now(), absent > 0), ...(by() === "tariff" ? [] : [drawing(signal, own, counter, by(), now())]),
        h("div", counter ? "split" : "", listing(own, counter, by(), now()), counter && ranking(own, by())));
    }
  });
}

/** Gives each device an empty row for a period that only others have, so that a sum without it does not pass for whole.
 * @param {ReportRow[]} rows */
function withLacking(rows) {
  const periods = [...groups(rows, (r) => r.from).values()].map(([first]) => first).sort((a, b) => Date.parse(a.from) - Date.parse(b.from));
  return [...groups(rows, (r) => r.site + "\n" + r.device).values()].flatMap((own) => {
    const has = groups(own, (r) => r.from);
    const unknowns = "consumption" in own[0] ? { consumption: null } : { min: null, mean: null, max: null };
    return periods.flatMap(({ from, to, expected }) => has.get(from) ?? { ...own[0], ...unknowns, from, to, expected, good: 0, completeness: 0, estimated: false });
  });
}

/** Adds rows up. A sum is rough if it lacks a part, or has an estimated one. @param {ReportRow[]} rows */
function total(rows) {
  const of = (/** @type {"consumption" | "cost" | "min" | "max"} */ name) => rows.flatMap((r) => r[name] ?? []);
  const sum = (/** @type {number[]} */ values) => (values.length ? values.reduce((a, b) => a + b) : null);
  const good = sum(rows.map((r) => r.good)) ?? 0;
  return {
    good, expected: sum(rows.map((r) => r.expected)) ?? 0, consumption: sum(of("consumption")), cost: sum(of("cost")),
    rough: rows.some((r) => r.estimated || r.consumption === null),
    min: good ? of("min").reduce((a, b) => Math.min(a, b), Infinity) : null,
    max: good ? of("max").reduce((a, b) => Math.max(a, b), -Infinity) : null,
    mean: good ? (sum(rows.map((r) => (r.mean ?? 0) * r.good)) ?? 0) / good : null,
  };
}

/** @template Key @param {ReportRow[]} rows @param {(row: ReportRow) => Key} keyOf */
function groups(rows, keyOf) {
  /** @type {Map<Key, ReportRow[]>} */
  const found = new Map();
  for (const row of rows) if (!found.get(keyOf(row))?.push(row)) found.set(keyOf(row), [row]);
  return found;
}

/** @template Key @param {ReportRow[]} rows @param {(row: ReportRow) => Key} keyOf */
const totalsBy = (rows, keyOf) => [...groups(rows, keyOf)].map(([key, own]) => ({ key, first: own[0], ...total(own) }));

/** @param {ReportRow[]} rows @param {boolean} counter @param {number} now @param {boolean} lacksDevices */
function summarize(rows, counter, now, lacksDevices) {
  const all = total(rows);
  all.rough ||= lacksDevices;
  const measure = (/** @type {number | null} */ n) => (n === null ? unknown : `${figure(n)} ${rows[0].unit}`);
  const times = rows.flatMap((r) => [Date.parse(r.from), Date.parse(r.to)]).sort((a, b) => a - b);
  return figures([
    ...(counter ? [{ name: t("Consumption"), value: measure(all.consumption), note: all.rough ? t("partly estimated or unknown") : t("all of it measured") }]
      : [{ name: t("Lowest"), value: measure(all.min) }, { name: t("Mean"), value: measure(all.mean) }, { name: t("Highest"), value: measure(all.max) }]),
    ...(all.cost === null ? [] : [{ name: t("Cost"), value: figure(all.cost),
      note: [all.rough && t("partly estimated or unknown"), rows.some((r) => r.consumption && r.cost === null) && t("without what no tariff covers")].filter(Boolean).join("; ") }]),
    completeness(all),
    { name: t("Devices"), value: String(new Set(rows.map((r) => r.site + "\n" + r.device)).size), note: `${dateTime(times[0]).slice(0, 16)} – ${dateTime(Math.min(now, times[times.length - 1])).slice(0, 16)}` },
  ]);
}

/** @param {string | number} time @param {string} by */
const label = (time, by) => dateTime(time).slice(0, by === "month" ? 7 : by === "day" ? 10 : 16);

/** Says so if a row is less than its hour, day or month. @param {ReportRow} row @param {string} by @param {number} now */
function shortfall(row, by, now) {
  const [from, to] = [Date.parse(row.from), Date.parse(row.to)];
  const cut = by === "hour" ? to - from < 3_600_000 : [from, to].some((edge) => label(edge - 1, by) === label(edge, by));
  if (cut) return t("only {0} to {1}", dateTime(from).slice(5, 16), dateTime(Math.min(to, now)).slice(5, 16));
  return to > now ? t("so far") : "";
}

/** @param {AbortSignal} signal @param {ReportRow[]} rows @param {boolean} counter @param {string} by @param {number} now */
function drawing(signal, rows, counter, by, now) {
  const parts = totalsBy(rows, (r) => Date.parse(r.from)).map((p) => ({ ...p, short: shortfall(p.first, by, now) })).sort((a, b) => a.key - b.key);
  const length = parts.reduce((most, p) => Math.max(most, Date.parse(p.first.to) - p.key), 0);
  const readout = h("output", "soft");
  const bars = { paths: uPlot.paths.bars?.({ size: [0.72, 64] }), points: { show: false }, stroke: colours.line, width: 1 };
  const { series, bands } = extremes(0.4);
  const time = overTime();
  if (time.axes) time.axes[0].space = (_u, _axis, from, to, width) => Math.max(70, (0.9 * width * length) / (to - from));
  const { box, plot } = chart(signal, 260, {
    ...time, cursor: cursor("report").cursor,
    ...(counter ? { series: [{}, { ...bars, fill: colours.line }, { ...bars, fill: "#1d6fa522" }] } : { bands, series: [...series, { stroke: colours.line, width: 2, points: lonePoints }] }),
    scales: {
      x: { range: () => [parts[0].key - length / 2, parts[parts.length - 1].key + length / 2] },
      y: counter ? { range: (_, low, high) => [Math.min(0, low), high > 0 ? high * 1.08 : 1] } : {},
    },
    hooks: {
      setCursor: [(u) => {
        const p = parts[u.cursor.idx ?? -1];
        show(readout, p && `${label(p.key, by)} ${p.short} · ${counter ? (p.rough ? "≈ " : "") + figure(p.consumption) : [p.min, p.mean, p.max].map(figure).join(" / ")} ${rows[0].unit}`);
      }],
    },
  });
  const column = (/** @type {(part: typeof parts[number]) => number | null} */ value) => parts.map(value);
  plot.setData([parts.map((p) => p.key), ...(counter ? [column((p) => (p.rough || p.short ? null : p.consumption)), column((p) => (p.rough || p.short ? p.consumption : null))]
    : [column((p) => p.min), column((p) => p.max), column((p) => p.mean)])]);
  return h("section", "card", cardHead([counter ? t("Consumption") : t("Mean"), " ", h("small", {}, rows[0].unit)], h("div", "row", readout,
    legend(counter ? [["solid", t("Measured")], ["hollow", t("Not whole, or partly estimated")]] : [["line", t("Mean")], ["range", t("Lowest to highest")]]))), h("div", "plot", box));
}

/** @param {ReportRow[]} rows @param {string} by */
function ranking(rows, by) {
  const parts = totalsBy(rows, (r) => (by === "tariff" ? r.tariff : r.device)).sort((a, b) => (b.consumption ?? 0) - (a.consumption ?? 0)).slice(0, 12);
  return card(by === "tariff" ? t("By tariff") : t("Largest consumers"), h("div", "pad ranks", parts.map((p) =>
    [h("span", {}, p.key), meter((p.consumption ?? 0) / (parts[0].consumption ?? 1)), h("span", "number", p.rough && p.consumption !== null && "≈ ", figure(p.consumption))])));
}

/** @param {ReportRow[]} rows @param {boolean} counter @param {string} by @param {number} now */
function listing(rows, counter, by, now) {
  const box = h("section", "card");
  const turn = (/** @type {number} */ offset) => show(box, cardHead(t("Rows"), pager(offset, pageSize, rows.length, turn)), table(rows.slice(offset, offset + pageSize), [
    [t("Device"), (r) => r.device],
    by === "tariff" ? [t("Tariff"), (r) => r.tariff] : [t("Period"), (r) => [label(r.from, by), " ", h("small", {}, shortfall(r, by, now))]],
    counter && [t("Consumption"), (r) => [r.estimated && state("uncertain", t("Estimated")), " ", figure(r.consumption)], "number"],
    counter && by === "tariff" && [t("Cost"), (r) => figure(r.cost), "number"],
    !counter && [t("Lowest"), (r) => figure(r.min), "number"],
    !counter && [t("Mean"), (r) => figure(r.mean), "number"],
    !counter && [t("Highest"), (r) => figure(r.max), "number"],
    [t("Complete"), (r) => percent(r.completeness), "number"],
  ]));
  turn(0);
  return box;
}
