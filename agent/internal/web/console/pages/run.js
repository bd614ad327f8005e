// A stored run, from the whole rope to single samples, and another laid under it.
import { get, Refusal } from "../lib/agent.js";
import { channelCharts, curveLegend, distance, samplesBetween } from "../lib/curves.js";
import { h, show } from "../lib/dom.js";
import { dateTime, metres } from "../lib/format.js";
import { link } from "../lib/page.js";
import { button, card, cardHead, legend, select, state, table, valueOf } from "../lib/parts.js";
import { around, blindCard, doubtsNote, doubtStates, flawsCard, gradeState, isLooking, kindName, peakOf, runFigures, wholeOf, worstCard } from "../lib/runs.js";
import { t } from "../lib/words.js";

/** @typedef {import("../lib/page.js").Page} Page */

const fewestSamples = 16;

/** @type {Map<string, [import("../lib/parts.js").Tone, string]>} */
const changes = new Map([
  ["new", ["bad", t("New")]],
  ["grew", ["bad", t("Grew")]],
  ["not seen before", ["uncertain", t("Not seen before")]],
  ["of unknown size", ["uncertain", t("Of unknown size")]],
  ["not seen again", ["uncertain", t("Not seen again")]],
  ["not found again", ["", t("Not found again")]],
  ["same", ["good", t("Same")]],
]);

/** @param {Page} page */
export function runPage(page) {
  const name = { input: page.get("input"), run: page.get("run") };
  const [head, summary, curves, lists] = [h("div", "row apart"), h("div", "stack"), h("div", "stack"), h("div", "halves")];
  const worst = worstCard(page.signal);
  page.root.append(head, summary, curves);
  /** @type {Run | undefined} */
  let run;
  /** @type {((run: Run) => void) | undefined} */
  let explore;
  page.every(2000, async (signal) => {
    if (run?.ended && run.analyzed) return;
    const next = /** @type {Run} */ (await get("stream/run", name, signal));
    if (JSON.stringify(next) === JSON.stringify(run)) return;
    show(head,
      h("div", {}, h("small", {}, h("a", { href: link("rope", { input: next.input }) }, next.input), " / ", next.run),
        h("div", "row", h("h1", {}, t("Run of {0}", dateTime(next.started))), doubtStates(next))),
      h("a", { class: "button", href: link("inspection", name) }, t("Inspection report")));
    show(summary, runFigures(next, isLooking(page, next.input)), doubtsNote(next));
    show(lists, flawsCard(next), blindCard(next));
    if (explore) explore(next);
    else {
      explore = explorer(page, curves, next);
      page.root.append(worst.card, lists);
    }
    await worst.set(next, signal, isLooking(page, next.input));
    run = next;
  });
}

/** Puts a run's curves and their controls in a box, and returns what takes a later state of the run.
 * @param {Page} page @param {HTMLElement} box @param {Run} run */
function explorer(page, box, run) {
  const { input, axis } = run;
  const [others, foot, comparison] = [h("span"), h("footer", "row apart"), h("div")];
  const shift = () => Number(page.get("shift")) || 0;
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
    title: t("Added to the later run's distances"), onchange: (e) => overlay({ shift: valueOf(e) }) });
  const charts = channelCharts(page.signal, axis, { height: 210, zoom });
  box.append(h("section", "card",
    cardHead(t("Curves"), h("div", "row", others, shiftField,
      h("div", "choices", move("‹", t("Left"), -0.5, -0.5), move("+", t("Zoom in"), 0.375, -0.375), move("−", t("Zoom out"), -1.5, 1.5), move("›", t("Right"), 0.5, 0.5)),
      button(t("Whole run"), () => zoom(...wholeOf(run))))),
    charts.figures, foot), comparison);

  /** @type {Run | undefined} */
  let other;
  const redraw = page.every(Infinity, async (signal) => {
    const [from, to] = range();
    const points = Math.max(300, Math.min(2000, box.clientWidth));
    const trace = async (/** @type {Run} */ r, /** @type {number} */ moved) => ({
      axis: r.axis, shift: moved,
      curve: /** @type {Curve} */ (await get("stream/curve", { input, run: r.run, points, ...samplesBetween(r.axis, from - moved, to - moved) }, signal)),
    });
    // This run keeps its own distances, so an earlier one moves the other way.
    const under = other;
    const [own, behind] = await Promise.all([trace(run, 0), under && trace(under, under.run < run.run ? -shift() : shift())]);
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
    other = id ? /** @type {Run} */ (await get("stream/run", { input, run: id }, signal)) : undefined;
    show(comparison);
    redraw();
    if (other) show(comparison, await changesCard(run, other, page.get("shift"), zoom, signal));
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

/** @param {Run} run @param {Run} other @param {string} shift @param {(from: number, to: number) => void} zoom @param {AbortSignal} signal */
async function changesCard(run, other, shift, zoom, signal) {
  const [before, after] = other.run < run.run ? [other, run] : [run, other];
  const title = t("Changes from {0} to {1}", dateTime(before.started), dateTime(after.started));
  const doubts = doubtStates(other);
  const caution = doubts.length > 0 && h("footer", {}, h("small", {}, t("The overlaid run:")), " ", doubts);
  if (!before.coverage || !after.coverage) return card(title, h("p", "pad soft", t("Flaws are compared only between runs that have ended and been analyzed.")), caution);
  /** @type {Comparison} */
  let found;
  try {
    found = await get("stream/compare", { input: run.input, before: before.run, after: after.run, shift_mm: shift }, signal);
  } catch (error) {
    if (error instanceof Refusal) return card(title, h("p", "pad", error.message), caution);
    throw error;
  }
  // The comparison is in the earlier run's distances, and the page in this run's.
  const rows = found.flaws.map((c) => {
    const flaw = /** @type {Flaw} */ (c.after ?? c.before);
    return { ...c, flaw: { ...flaw, position_mm: flaw.position_mm - (run === after ? Number(shift) || 0 : 0) } };
  });
  return card(title, !found.same_channels && h("p", "pad", state("uncertain", t("The channels' settings differ, which alone can change a peak."))), table(rows, [
    [t("Position"), (c) => metres(c.flaw.position_mm), "number"],
    [t("Change"), (c) => state(...(changes.get(c.change) ?? ["", c.change]))],
    [t("Kind"), (c) => kindName(c.flaw)],
    [t("Peak before"), (c) => peakOf(c.before), "number"],
    [t("Peak after"), (c) => peakOf(c.after), "number"],
    [t("Grade"), (c) => gradeState(c.flaw)],
    ["", (c) => button(t("Show"), () => zoom(...around(c.flaw))), "number"],
  ], t("No flaw was found.")), caution);
}
