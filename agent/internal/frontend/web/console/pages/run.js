// A stored run, from the whole rope to single samples, and another laid under it.
import { get } from "../lib/agent.js";
import { alignedAxis, changesCard, compareRuns } from "../lib/comparison.js";
import { channelCharts, curveLegend, distance, samplesBetween } from "../lib/curves.js";
import { h, show } from "../lib/dom.js";
import { flawsCard, worstCard } from "../lib/flaws.js";
import { dateTime } from "../lib/format.js";
import { growthCard } from "../lib/growth.js";
import { link } from "../lib/page.js";
import { button, cardHead, legend, select, valueOf } from "../lib/parts.js";
import { factsCard, followRun, isHalted, isLooking, ropeName, runFigures, wholeOf } from "../lib/runs.js";
import { uninspectedCard, verdictNote } from "../lib/verdict.js";
import { t } from "../lib/words.js";

/** @typedef {import("../lib/page.js").Page} Page */

const fewestSamples = 16;

/** @param {Page} page */
export function runPage(page) {
  const [head, summary, curves, lists, facts] = [h("div", "row apart"), h("div", "stack"), h("div", "stack"), h("div", "halves"), h("div")];
  const worst = worstCard(page.signal);
  const growth = growthCard(page);
  page.root.append(head, summary, curves);
  /** @type {Run | undefined} */
  let shown;
  /** @type {((run: Run) => void) | undefined} */
  let explore;
  const summarize = () => shown && show(summary, verdictNote(shown, isHalted(page, shown)), runFigures(shown, isLooking(page, shown.input)));
  page.watch(summarize);
  followRun(page, async (run, signal) => {
    shown = run;
    show(head,
      h("div", {}, h("small", {}, h("a", { href: link("rope", { input: run.input }) }, ropeName(run)), " / ", run.run),
        h("h1", {}, t("Run of {0}", dateTime(run.started)))),
      h("a", { class: "button", href: link("inspection", { input: run.input, run: run.run }) }, t("Inspection report")));
    summarize();
    show(lists, uninspectedCard(run), flawsCard(run));
    show(facts, factsCard(run));
    if (explore) explore(run);
    else {
      explore = explorer(page, curves, run);
      page.root.append(worst.card, lists, growth.box, facts);
    }
    growth.set(run);
    await worst.set(run, signal, isLooking(page, run.input));
  });
}

/** Puts a run's curves and their controls in a box, and returns what takes a later state of the run.
 * @param {Page} page @param {HTMLElement} box @param {Run} run */
function explorer(page, box, run) {
  const { input, axis } = run;
  const [others, foot, comparison] = [h("span"), h("footer", "row apart"), h("div")];
  /** @returns {[number, number]} */
  const range = () => (Number(page.get("from")) < Number(page.get("to")) ? [Number(page.get("from")), Number(page.get("to"))] : wholeOf(run));
  const zoom = (/** @type {number} */ from, /** @type {number} */ to) => {
    const [low, high] = wholeOf(run);
    const span = Math.min(high - low, Math.max(to - from, fewestSamples * Math.abs(axis.step)));
    const start = Math.max(low, Math.min(high - span, (from + to - span) / 2));
    page.set(span < high - low ? { from: start, to: start + span } : { from: "", to: "" });
    redraw();
  };
  const move = (/** @type {string} */ text, /** @type {string} */ label, /** @type {number} */ left, /** @type {number} */ right) => button(text, () => {
    const [from, to] = range();
    zoom(from + left * (to - from), to + right * (to - from));
  }, { "aria-label": label, title: label });
  const shiftField = h("input", { type: "number", step: "any", value: page.get("shift"), placeholder: t("Shift, mm"), "aria-label": t("Shift, mm"),
    title: t("Millimetres to add to the later run's distances, in place of the automatic alignment"), onchange: (e) => overlay({ shift: valueOf(e) }) });
  const charts = channelCharts(page.signal, axis, { height: 210, zoom });
  box.append(h("section", "card",
    cardHead(t("Curves"), h("div", "row", others, shiftField,
      h("div", "choices", move("‹", t("Left"), -0.5, -0.5), move("+", t("Zoom in"), 0.375, -0.375), move("−", t("Zoom out"), -1.5, 1.5), move("›", t("Right"), 0.5, 0.5)),
      button(t("Whole run"), () => zoom(...wholeOf(run))))),
    charts.figures, foot), comparison);

  /** The overlaid run, with an axis that puts its samples at this run's distances. @type {Run | undefined} */
  let overlaid;
  const redraw = page.every(Infinity, async (signal) => {
    const [from, to] = range();
    const points = Math.max(300, Math.min(2000, box.clientWidth));
    const trace = async (/** @type {Run} */ r) => ({
      axis: r.axis,
      curve: /** @type {Curve} */ (await get("stream/curve", { input, run: r.run, points, ...samplesBetween(r.axis, from, to) }, signal)),
    });
    const under = overlaid;
    const [own, behind] = await Promise.all([trace(run), under && trace(under)]);
    charts.draw([from, to], own, run, behind);
    const width = own.curve.end_sample[0] - own.curve.first_sample[0];
    const [a, b] = [from, to].map((x) => distance(axis.unit, x, (to - from) / 200));
    show(foot,
      h("small", { id: "showing" }, t("{0} to {1}", a, b), " · ", width === 1 ? t("single samples") : t("{0} samples a column", width || 0), " · ", t("drag to zoom")),
      h("div", "row", under && legend([["line", t("This run")], ["other", dateTime(under.started)]]), curveLegend()));
  });
  const compare = page.every(Infinity, async (signal) => {
    const id = page.get("against");
    shiftField.hidden = !id;
    overlaid = undefined;
    show(comparison);
    redraw();
    if (!id) return;
    /** @type {Run} */
    const other = await get("stream/run", { input, run: id }, signal);
    const pair = await compareRuns(run, other, page.get("shift"), signal);
    overlaid = { ...other, axis: alignedAxis(pair, other) };
    redraw();
    show(comparison, changesCard(pair, run, zoom));
  });
  const overlay = (/** @type {Record<string, string>} */ changed) => {
    page.set(changed);
    compare();
  };
  page.every(Infinity, async (signal) => {
    /** @type {{runs: string[]}} */
    const { runs } = await get("stream/run-ids", { input }, signal);
    show(others, select(t("Overlay"), [["", t("Overlay another run…")], ...runs.filter((id) => id !== run.run).map((id) => [id, dateTime(id)])],
      page.get("against"), (against) => overlay({ against })));
  });
  return (/** @type {Run} */ later) => {
    run = later;
    compare();
  };
}
