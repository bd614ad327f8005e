// A stream's channels against distance, with its flaws and what was not seen.
import uPlot from "../vendor/uplot.js";
import { axis as plainAxis, band, captioned, chart, colours, cursor, paint, triangle, valueAxis } from "./chart.js";
import { h, show } from "./dom.js";
import { fixed, number } from "./format.js";
import { link } from "./page.js";
import { legend } from "./parts.js";
import { t, wordFor } from "./words.js";

/** @typedef {{axis: Axis, curve: Curve}} Trace */
/** @typedef {Pick<Run, "axis" | "flaws" | "holes" | "rough" | "unsearched" | "uninspected">} Findings */

const channelNames = { lf: t("Local faults"), lma: t("Loss of metallic area") };

/** @param {Axis} axis @param {number} sample */
export const placeOf = (axis, sample) => axis.start + sample * axis.step;

/** The samples at two places and between them. @param {Axis} axis @param {number} from @param {number} to */
export function samplesBetween(axis, from, to) {
  const [a, b] = [from, to].map((place) => (place - axis.start) / axis.step).sort((m, n) => m - n);
  return { first_sample: Math.max(0, Math.floor(a)), end_sample: Math.max(0, Math.ceil(b) + 1) };
}

/** The stretch in which a finding is shown. @param {Pick<Finding, "position_mm" | "width_mm">} f @returns {[number, number]} */
export function around(f) {
  const reach = Math.max(120, f.width_mm * 1.2);
  return [f.position_mm - reach, f.position_mm + reach];
}

/** @param {RunFacts} run @param {[number, number]} stretch */
export const linkToPlace = (run, [from, to]) => link("run", { input: run.input, run: run.run, from, to });

export const curveLegend = () => legend([["flaw", t("Flaw")], ["hole", t("Hole")], ["unsearched", t("Not searched")], ["rough", t("Rough")]]);

/** One line through each bucket's lowest and highest value, so that no peak is lost.
 * @param {Trace} trace @param {number} channel @returns {[number[], Values]} */
export function zigzag({ axis, curve }, channel) {
  /** @type {[number[], Values]} */
  const [xs, ys] = [[], []];
  curve.first_sample.forEach((first, i) => {
    const [low, high, samples] = [curve.min[channel]?.[i] ?? null, curve.max[channel]?.[i] ?? null, curve.end_sample[i] - first];
    const falling = high !== null && low !== null && (ys.at(-1) ?? low) > (low + high) / 2;
    xs.push(placeOf(axis, first));
    ys.push(falling ? high : low);
    if (samples > 1) {
      xs.push(placeOf(axis, first + samples / 2));
      ys.push(falling ? low : high);
    }
  });
  return axis.step < 0 ? [xs.reverse(), ys.reverse()] : [xs, ys];
}

/** @param {uPlot} u @param {Findings} run @param {string} channel */
export function shadeDoubts(u, run, channel) {
  const shade = (/** @type {Finding[]} */ list, /** @type {Parameters<typeof band>[3]} */ look) =>
    list.forEach((f) => f.channel === channel && band(u, f.position_mm - f.width_mm / 2, f.position_mm + f.width_mm / 2, look));
  shade(run.rough, { hatch: "#e9a116aa", lean: -1, cap: colours.suspect });
  const notSearched = { hatch: "#59636d77", cap: "#59636d" };
  shade(run.unsearched, notSearched);
  for (const { cause, from_mm, to_mm } of run.uninspected) {
    if (cause === "not_reached" && to_mm !== undefined) band(u, from_mm, to_mm, notSearched);
  }
  for (const hole of run.holes) { // one of unknown length has no end
    const end = hole.first_sample + (hole.samples ?? 1e15);
    band(u, placeOf(run.axis, hole.first_sample), placeOf(run.axis, end), { fill: "#59636d44", cap: colours.ink });
  }
}

/** The worse a flaw, the larger and the more solid its mark. @param {uPlot} u @param {Flaw[]} flaws */
function markFlaws(u, flaws) {
  paint(u, (ctx, px) => {
    for (const flaw of flaws) {
      const [size, fill] = flaw.grade === "severe" ? [6.5, colours.bad] : flaw.grade === "moderate" ? [5, colours.suspect] : [4, "#fff"];
      ctx.beginPath();
      triangle(ctx, u.valToPos(flaw.position_mm, "x", true), u.bbox.top - 8 * px, -size * px);
      Object.assign(ctx, { fillStyle: fill, strokeStyle: flaw.grade === "severe" ? fill : "#805500", lineWidth: px });
      ctx.fill();
      ctx.stroke();
    }
  });
}

/** Shows millimetres as metres, to the decimals that a step needs. @param {string} unit @param {number} place @param {number} step */
export function distance(unit, place, step) {
  const scale = unit === "mm" ? 1000 : 1;
  const decimals = Math.max(0, Math.min(9, Math.ceil(-Math.log10(step / scale) - 1e-9) + (step.toExponential().startsWith("2.5") ? 1 : 0)));
  return `${fixed(place / scale, decimals)} ${unit === "mm" ? "m" : unit}`;
}

/** Makes a chart for each channel.
 * @param {AbortSignal} signal @param {Axis} axis
 * @param {{height: number, steady?: boolean, zoom?: (from: number, to: number) => void}} options
 * With steady, a scale only ever widens, so that a moving curve does not jump. */
export function channelCharts(signal, axis, { height, steady, zoom }) {
  /** @type {[number, number]} */
  let range = [0, 1];
  /** @type {Trace | undefined} */
  let main;
  /** @type {Findings | undefined} */
  let findings;
  const charts = axis.channels.map(({ name, unit }, channel) => {
    const [readout, pointer] = [h("output"), cursor("curves", zoom)];
    let [lowest, highest] = [Infinity, -Infinity];
    const { box, plot } = chart(signal, height, {
      padding: [18, 36, 0, 0], cursor: pointer.cursor,
      series: [{}, { stroke: "#d98a00b0", width: 1, points: { show: false } }, { stroke: colours.line, width: 1, points: { size: 5, fill: colours.line, show: () => isSingle(main) } }],
      axes: [{ ...plainAxis, size: 26, space: 96, values: (_, ticks, _axis, _space, step) => ticks.map((x) => distance(axis.unit, x, step)) }, valueAxis],
      scales: {
        x: { time: false, range: () => range },
        y: { range: (_, low, high) => {
          if (low === null) return [0, 1];
          [lowest, highest] = steady ? [Math.min(lowest, low), Math.max(highest, high)] : [low, high];
          return uPlot.rangeNum(lowest, highest, 0.1, true);
        } },
      },
      hooks: {
        ...pointer.hooks,
        drawAxes: [(u) => findings && shadeDoubts(u, findings, name)],
        draw: [(u) => markFlaws(u, findings?.flaws.filter((f) => f.channel === name) ?? [])],
        setCursor: [(u) => show(readout, main && (u.cursor.left ?? -1) >= 0 && valueAt(main, channel, u.posToVal(u.cursor.left ?? 0, "x")))],
      },
    });
    const known = wordFor(channelNames, name);
    return { plot, figure: captioned([known, " ", h("small", {}, [known !== name && name, unit].filter(Boolean).join(" · "))], readout, box) };
  });
  return {
    figures: charts.map((c) => c.figure),
    /** @param {[number, number]} shown @param {Trace} trace @param {Findings} [marks] @param {Trace} [behind] another run's */
    draw(shown, trace, marks, behind) {
      [range, main, findings] = [shown, trace, marks];
      charts.forEach(({ plot }, channel) => {
        const own = zigzag(trace, channel);
        const other = behind?.axis.channels.findIndex((c) => c.name === axis.channels[channel].name) ?? -1;
        plot.setData(behind && other >= 0 ? uPlot.join([zigzag(behind, other), own]) : [own[0], own[0].map(() => null), own[1]]);
      });
    },
  };
}

/** Whether a trace is of single samples, and few enough for a dot each. @param {Trace | undefined} trace */
function isSingle(trace) {
  const curve = trace?.curve;
  return !!curve && curve.stored.length <= 200 && curve.end_sample[0] - curve.first_sample[0] === 1;
}

/** @param {Trace} trace @param {number} channel @param {number} place */
function valueAt({ axis, curve }, channel, place) {
  const sample = Math.round((place - axis.start) / axis.step);
  const i = curve.end_sample.findIndex((end) => sample < end);
  if (i < 0 || sample < curve.first_sample[i]) return "";
  const [low, high, samples] = [curve.min[channel][i], curve.max[channel][i], curve.end_sample[i] - curve.first_sample[i]];
  const where = distance(axis.unit, placeOf(axis, sample), Math.abs(axis.step) * samples);
  return `${where} · ${curve.stored[i] ? (low === high ? number(low) : `${number(low)} … ${number(high)}`) : t("Hole")}`;
}
