// uPlot, in the console's look.
import uPlot from "../vendor/uplot.js";
import { h } from "./dom.js";
import { number, tick, zone } from "./format.js";

export const colours = { line: "#1d6fa5", wash: "#1d6fa533", other: "#d98a00", suspect: "#e9a116", backfilled: "#00805e", imported: "#8ea0b0", bad: "#b8330f", ink: "#17232e" };

const font = "11px " + getComputedStyle(document.documentElement).fontFamily;

/** @type {uPlot.Axis} */
export const axis = { font, stroke: "#566573", grid: { stroke: "#eef1f4", width: 1 }, ticks: { show: false }, gap: 4 };

/** @type {uPlot.Axis} */
export const valueAxis = {
  ...axis,
  space: 28,
  values: (_, ticks) => ticks.map(number),
  size: (_, labels) => Math.max(62, 14 + 6.5 * Math.max(0, ...(labels ?? []).map((l) => l.length))),
};

/** Options for times in milliseconds, in the agent's zone. @returns {Partial<uPlot.Options>} */
export function overTime() {
  return {
    ms: 1,
    tzDate: (ms) => uPlot.tzDate(new Date(ms), zone()),
    axes: [{ ...axis, size: 26, space: 80, values: (_, ticks, _axis, _space, step) => ticks.map((ms) => tick(ms, step)) }, valueAxis],
  };
}

/** Makes a chart that is as wide as its box, until the signal ends it.
 * @param {AbortSignal} signal @param {number} height @param {Partial<uPlot.Options> & {series: uPlot.Series[]}} options */
export function chart(signal, height, options) {
  const box = h("div", "chart");
  const plot = new uPlot({ width: 100, height, legend: { show: false }, padding: [8, 16, 0, 0], ...options }, /** @type {uPlot.AlignedData} */ (options.series.map(() => /** @type {number[]} */ ([]))), box);
  // A change of size within the observer's own turn would be reported as a loop.
  const observer = new ResizeObserver(() => requestAnimationFrame(() => {
    if (box.clientWidth && box.clientWidth !== plot.width && !signal.aborted && !matchMedia("print").matches) plot.setSize({ width: box.clientWidth, height });
  }));
  observer.observe(box);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    plot.destroy();
  });
  return { box, plot };
}

/** A cursor that charts with one key share. Dragging it calls zoom.
 * @param {string} key @param {(from: number, to: number) => void} [zoom] @returns {{cursor: uPlot.Cursor, hooks: uPlot.Hooks.Arrays}} */
export function cursor(key, zoom) {
  return {
    cursor: { y: false, points: { show: false }, drag: { x: !!zoom, y: false, setScale: false, dist: 4 }, sync: { key, filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } } },
    hooks: {
      setSelect: [(u) => {
        const { left, width } = u.select;
        if (width > 3) zoom?.(u.posToVal(left, "x"), u.posToVal(left + width, "x"));
        u.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
      }],
    },
  };
}

/** Draws within a chart's plotting area, in CSS pixels' worth of canvas.
 * @param {uPlot} u @param {(ctx: CanvasRenderingContext2D, px: number) => void} draw */
export function paint(u, draw) {
  const { ctx, bbox } = u;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, 0, bbox.width, bbox.top + bbox.height);
  ctx.clip();
  draw(ctx, uPlot.pxRatio);
  ctx.restore();
}

/** Shades a stretch of the x axis, never so narrowly that it cannot be seen.
 * @param {uPlot} u @param {number} from @param {number} to
 * @param {{fill?: string, cap?: string, hatch?: string, lean?: number}} look */
export function band(u, from, to, look) {
  const { top, height, left, width } = u.bbox;
  const [a, b] = [from, to].map((x) => u.valToPos(x, "x", true)).sort((m, n) => m - n);
  if (!(b >= left && a <= left + width)) return;
  paint(u, (ctx, px) => {
    const x = Math.min(Math.max(a, left), left + width - 2 * px);
    const w = Math.max(2 * px, Math.min(b, left + width) - x);
    if (look.fill) {
      ctx.fillStyle = look.fill;
      ctx.fillRect(x, top, w, height);
    }
    if (look.cap) {
      ctx.fillStyle = look.cap;
      ctx.fillRect(x, top, w, 3 * px);
    }
    if (look.hatch) {
      ctx.beginPath();
      ctx.rect(x, top, w, height);
      ctx.clip();
      ctx.beginPath();
      for (let at = x - height; at < x + w + height; at += 7 * px) {
        ctx.moveTo(at, top);
        ctx.lineTo(at + height * (look.lean ?? 1), top + height);
      }
      ctx.strokeStyle = look.hatch;
      ctx.lineWidth = px;
      ctx.stroke();
    }
  });
}

/** Adds a triangle to the path, pointing up or, with a negative size, down.
 * @param {CanvasRenderingContext2D} ctx @param {number} x @param {number} y @param {number} size */
export function triangle(ctx, x, y, size) {
  ctx.moveTo(x, y - size);
  ctx.lineTo(x + size, y + size * 0.8);
  ctx.lineTo(x - size, y + size * 0.8);
  ctx.closePath();
}

/** Shows a dot for each value with no neighbour, of which a line shows nothing. @type {uPlot.Series.Points} */
export const lonePoints = {
  size: 4,
  fill: colours.line,
  show: false,
  filter: (u, series) => [...u.data[series].keys()].filter((i) => u.data[series][i] != null && u.data[series][i - 1] == null && u.data[series][i + 1] == null),
};

/** The series and band of a lowest and a highest value, as series 1 and 2. @param {number} width */
export function extremes(width) {
  const line = { stroke: colours.line, width, points: lonePoints };
  return { series: [{}, line, line], bands: /** @type {uPlot.Band[]} */ ([{ series: [2, 1], fill: colours.wash }]) };
}

/** A chart with a caption, and a place for what is under the cursor.
 * @param {import("./dom.js").Content} caption @param {HTMLElement} readout @param {HTMLElement} box */
export const captioned = (caption, readout, box) => h("figure", "plot", h("figcaption", {}, h("h3", {}, caption), readout), box);
