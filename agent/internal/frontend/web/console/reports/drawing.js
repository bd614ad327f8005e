// The chart of a report's total in each period.
import { axis, chart, colours, cursor, extremes, lonePoints, valueAxis } from "../lib/chart.js";
import { h, show } from "../lib/dom.js";
import { figure } from "../lib/format.js";
import { cardHead, legend } from "../lib/parts.js";
import { t } from "../lib/words.js";
import uPlot from "../vendor/uplot.js";
import { Periods } from "./calendar.js";
import { isRough, nameList, shiftName } from "./cells.js";

/** @typedef {{row: ReportRow, short: string, whole: boolean}} Bar */

/** @param {Bar[]} bars @returns {{options: Partial<uPlot.Options> & {series: uPlot.Series[]}, columns: Values[], key: [string, string][]}} */
function consumptionLook(bars) {
  const bar = { paths: uPlot.paths.bars?.({ size: [0.72, 64] }), points: { show: false }, stroke: colours.line, width: 1 };
  const ring = { paths: () => null, points: { show: true, size: 7, width: 1.5, stroke: colours.bad, fill: "#fff" } };
  const unknowns = bars.map((b) => (b.row.consumption === null ? 0 : null));
  return {
    options: {
      series: [{}, { ...bar, fill: colours.line }, { ...bar, fill: "#1d6fa522" }, ring],
      scales: { y: { range: (_, low, high) => [Math.min(0, low), high > 0 ? high * 1.08 : 1] } },
    },
    columns: [bars.map((b) => (b.whole ? b.row.consumption ?? null : null)), bars.map((b) => (b.whole ? null : b.row.consumption ?? null)), unknowns],
    key: [["solid", t("Measured")], ["hollow", t("Not whole, or partly estimated")], ["ring unknown", t("Unknown")]],
  };
}

/** @param {Bar[]} bars @returns {ReturnType<typeof consumptionLook>} */
function statisticsLook(bars) {
  const { series, bands } = extremes(0.4);
  return {
    options: { bands, series: [...series, { stroke: colours.line, width: 2, points: lonePoints }] },
    columns: [bars.map((b) => b.row.min ?? null), bars.map((b) => b.row.max ?? null), bars.map((b) => b.row.mean ?? null)],
    key: [["line", t("Mean")], ["range", t("Lowest to highest")]],
  };
}

/** Each bar has a place of the same width, with its name right below it, wherever the day starts.
 * @param {Bar[]} bars @param {Periods} periods @returns {uPlot.Axis} */
function periodAxis(bars, periods) {
  return {
    ...axis,
    size: 26,
    space: 84,
    incrs: [1, 2, 4, 6, 12, 24, 48, 96, 168, 336, 672, 2016, 8064, 32_256, 129_024],
    grid: { show: false },
    values: (_, places) => places.map((i) => (bars[i] ? periods.tick(bars[i].row) : "")),
  };
}

/** @param {ReportRow} row @param {boolean} counter */
function valueText(row, counter) {
  if (!counter) return `${[row.min, row.mean, row.max].map(figure).join(" / ")} ${row.unit}`;
  if (row.missing?.length) return t("no figure for {0}", nameList(row.missing, 3));
  if (row.consumption === null) return t("Unknown");
  return `${isRough(row) ? "≈ " : ""}${figure(row.consumption)} ${row.unit}`;
}

/** @param {import("./quantities.js").Quantity} quantity @param {import("./selection.js").Selection} selection
 * @param {boolean} lacksMembers whether a member of the fleet did not answer @param {AbortSignal} signal */
export function drawing({ periodTotals, counter, unit }, { period, pipeline }, lacksMembers, signal) {
  if (period === "" || periodTotals.every((row) => row.consumption === null)) return null;
  // The totals are not split by shift, even if the rows are.
  const periods = new Periods(period, false, pipeline);
  const bars = periodTotals.map((row) => {
    const short = periods.shortfall(row);
    return { row, short, whole: !short && !lacksMembers && !isRough(row) };
  });
  const { options, columns, key } = counter ? consumptionLook(bars) : statisticsLook(bars);
  const readout = h("output", "soft");

  /** @param {uPlot} u */
  function read(u) {
    const bar = bars[u.cursor.idx ?? -1];
    show(readout, bar && [periods.name(bar.row), shiftName(bar.row.shift), bar.short, "·", valueText(bar.row, counter)].filter(Boolean).join(" "));
  }

  const { box, plot } = chart(signal, 260, {
    ...options,
    axes: [periodAxis(bars, periods), valueAxis],
    cursor: cursor("report").cursor,
    scales: { ...options.scales, x: { time: false, range: () => [-0.5, bars.length - 0.5] } },
    hooks: { setCursor: [read] },
  });
  plot.setData([[...bars.keys()], ...columns]);
  const title = [counter ? t("Consumption") : t("Mean"), " ", h("small", {}, unit)];
  return h("section", "card", cardHead(title, h("div", "row", readout, legend(key))), h("div", "plot", box));
}
