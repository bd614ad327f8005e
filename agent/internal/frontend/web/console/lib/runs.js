// A run's figures and facts.
import { get } from "./agent.js";
import { distance, placeOf } from "./curves.js";
import { h } from "./dom.js";
import { dateTime, metres, number, unknown } from "./format.js";
import { figures } from "./parts.js";
import { t } from "./words.js";

/** @typedef {import("./page.js").Page} Page */

/** A run that has been analyzed seldom changes, so it is asked for only once in so many turns. */
const settledTurns = 10;

/** Calls back with the run that the page's address names, and again whenever it has changed.
 * @param {Page} page @param {(run: Run, signal: AbortSignal) => Promise<unknown>} take */
export function followRun(page, take) {
  /** @type {Run | undefined} */
  let shown;
  let turn = 0;
  page.every(2000, async (signal) => {
    turn++;
    if (shown?.analyzed && turn % settledTurns) return;
    /** @type {Run} */
    const run = await get("stream/run", { input: page.get("input"), run: page.get("run") }, signal);
    if (JSON.stringify(run) === JSON.stringify(shown)) return;
    shown = undefined;
    await take(run, signal);
    shown = run;
  });
}

/** Whether a stream's open run is being searched. @param {import("./page.js").Page} page @param {string} input */
export const isLooking = ({ pipeline }, input) =>
  pipeline.streams.some((s) => s.input === input && s.processors?.includes("flaws")) && pipeline.plugins.some((p) => p.type === "flaws" && p.running);

/** @param {Page} page @param {RunFacts} run */
export const isHalted = ({ pipeline }, run) => pipeline.streams.some((s) => s.input === run.input && s.run === run.run && s.halted);

/** No count is given for a run in which nobody has looked. @param {RunFacts} run @param {number} count @param {boolean} [looking] */
export const flawCount = (run, count, looking) => (count > 0 || run.analyzed || looking ? number(count) : unknown);

/** The input, and the tag that tells its ropes apart. @param {RunFacts} run */
export const ropeName = (run) => [run.input, run.tags.rope].filter(Boolean).join(" · ");

/** @param {Run} run */
const measuredLength = (run) => run.extent * Math.abs(run.axis.step);

/** @param {Run} run @param {boolean} [looking] */
function flawsNote(run, looking) {
  if (!run.ended) return looking || run.flaws.length ? t("so far") : "";
  if (!run.analyzed) return t("Not analyzed");
  return run.complete ? t("in the whole rope") : t("there may be more");
}

/** @param {Run} run */
function inspectedNote(run) {
  if (!run.ended) return t("known when the run ends");
  return run.expected_length_mm ? t("of {0}", metres(run.expected_length_mm)) : t("of a rope of unknown length");
}

/** @param {Run} run @param {boolean} [looking] whether an open run is being searched */
export function runFigures(run, looking) {
  const severe = run.flaws.filter((f) => f.grade === "severe").length;
  const counting = !run.ended && looking;
  const length = (/** @type {number} */ value) => distance(run.axis.unit, value, 10);
  const expected = run.expected_length_mm ? t("{0} expected", length(run.expected_length_mm)) : t("no expected length is set");
  return figures([
    { name: t("Flaws"), value: flawCount(run, run.flaws.length, counting), note: flawsNote(run, looking) },
    { name: t("Severe"), value: flawCount(run, severe, counting), tone: severe > 0 && "bad" },
    { name: t("Length"), value: length(measuredLength(run)), note: expected },
    { name: t("Inspected"), value: metres(run.inspected_mm), tone: run.analyzed && !run.complete && "uncertain", note: inspectedNote(run) },
    { name: t("Samples lost"), value: run.doubts.includes("loss_undetectable") ? unknown : number(run.lost_samples), tone: run.lost_samples > 0 && "uncertain", note: t("{0} stored", run.samples) },
  ]);
}

/** @param {Run} run */
function endedText(run) {
  if (!run.ended) return t("Not ended");
  return run.doubts.includes("interrupted") ? t("By {0}", dateTime(run.ended)) : dateTime(run.ended);
}

/** @param {Run} run */
function expectedText(run) {
  if (!run.expected_length_mm) return t("unknown");
  return t("{0}, to within {1} %", metres(run.expected_length_mm), number(100 * (run.length_tolerance ?? 0)));
}

/** @param {Summary} s */
function localFaultSearch(s) {
  return s.local_fault_channels && [
    t("Searched on {0}.", s.local_fault_channels),
    s.threshold_max ? t("Thresholds from {0} to {1}.", number(s.threshold_min), number(s.threshold_max)) : t("No threshold was applied."),
    s.shortest_flaw_mm && t("Flaws shorter than {0} mm can be missed.", number(s.shortest_flaw_mm)),
  ].filter(Boolean).join(" ");
}

/** @param {Summary} s */
function lossOfAreaSearch(s) {
  return s.loss_of_area_channels && t("Searched on {0}, with these limits: {1}.", s.loss_of_area_channels, s.area_limits ?? "");
}

/** What was recorded, and by which thresholds and limits it was searched. @param {Run} run */
export function factsCard(run) {
  const fact = (/** @type {string} */ name, /** @type {import("./dom.js").Content} */ value, width = "") => h("div", width, h("dt", {}, name), h("dd", {}, value));
  const place = (/** @type {number} */ value) => distance(run.axis.unit, value, 1);
  const searches = (/** @type {(s: Summary) => string | undefined} */ describe) =>
    run.summaries.map(describe).filter(Boolean).join(" ") || (run.analyzed ? t("Not searched") : t("Not analyzed"));
  const tags = Object.entries(run.tags).map(([name, value]) => [h("span", "tag", `${name}: ${value}`), " "]);
  return h("dl", "card pad facts",
    fact(t("Tags"), tags.length ? tags : t("none"), "wide"),
    fact(t("Run"), run.run),
    fact(t("Started"), dateTime(run.started)),
    fact(t("Ended"), endedText(run)),
    fact(t("Spacing"), `${number(run.axis.step)} ${run.axis.unit}`),
    fact(t("Expected length"), expectedText(run)),
    fact(t("Measured length"), t("{0}, from {1} to {2}", place(measuredLength(run)), place(run.axis.start), place(placeOf(run.axis, run.extent)))),
    fact(t("Local faults"), searches(localFaultSearch), "wide"),
    fact(t("Loss of area"), searches(lossOfAreaSearch), "wide"));
}

/** The whole of a run along its axis, with the rope that it did not reach, or room for a hole of unknown length at its end.
 * @param {Run} run @returns {[number, number]} */
export function wholeOf(run) {
  const recorded = Math.max(10, run.extent) * (run.doubts.includes("interrupted") ? 1.03 : 1);
  const expected = run.doubts.includes("short") ? (run.expected_length_mm ?? 0) / Math.abs(run.axis.step) : 0;
  const [a, b] = [0, Math.max(recorded, expected)].map((sample) => placeOf(run.axis, sample));
  return a < b ? [a, b] : [b, a];
}
