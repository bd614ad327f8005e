// How the flaws of two runs differ, and how the runs were aligned.
import { get, Refusal } from "./agent.js";
import { around } from "./curves.js";
import { h } from "./dom.js";
import { gradeState, kindName, peakOf, widthOf } from "./flaws.js";
import { dateTime, fixed, metres } from "./format.js";
import { button, card, state, table } from "./parts.js";
import { noFlawsText, notSoughtText, uninspectedCard, verdictNote } from "./verdict.js";
import { t } from "./words.js";

/** Two runs, with their comparison or the reason why there is none.
 * @typedef {{before: Run, after: Run, alignment: Alignment, found?: Comparison, refusal?: string}} Pair */

const maxStretches = 5;

/** @type {Map<string, [import("./parts.js").Tone, string]>} */
const changes = new Map([
  ["new", ["bad", t("New")]],
  ["grew", ["bad", t("Grew")]],
  ["not seen before", ["uncertain", t("Not seen before")]],
  ["of unknown size", ["uncertain", t("Of unknown size")]],
  ["not seen again", ["uncertain", t("Not seen again")]],
  ["not found again", ["", t("Not found again")]],
  ["same", ["good", t("Same")]],
]);

/** @param {string} change */
export const changeState = (change) => state(...(changes.get(change) ?? ["", change]));

/** Has the agent compare two runs. With no shift, it aligns them itself.
 * @param {Run} run @param {Run} other @param {string} shift @param {AbortSignal} signal @returns {Promise<Pair>} */
export async function compareRuns(run, other, shift, signal) {
  const [before, after] = other.run < run.run ? [other, run] : [run, other];
  /** The curves of runs that cannot be compared can still be overlaid. @type {Alignment} */
  const byHand = { method: shift ? "given" : "none", shift_mm: Number(shift) || 0, reversed: false, slip: 0, text: "" };
  if (!before.analyzed || !after.analyzed) {
    return { before, after, alignment: byHand, refusal: t("Flaws are compared only between runs that have ended and been analyzed.") };
  }
  try {
    /** @type {Comparison} */
    const found = await get("stream/compare", { input: run.input, before: before.run, after: after.run, shift_mm: shift }, signal);
    return { before, after, alignment: found.alignment, found };
  } catch (error) {
    if (error instanceof Refusal && error.status < 500) return { before, after, alignment: byHand, refusal: error.message };
    throw error;
  }
}

/** How far the earlier run goes for each millimetre of the later. @param {Alignment} alignment */
const scaleOf = ({ reversed, slip }) => (reversed ? -1 : 1) * (1 + slip);

/** @param {Alignment} alignment @param {number} position in the earlier run */
const toLater = (alignment, position) => (position - alignment.shift_mm) / scaleOf(alignment);

/** The axis that puts one run's samples at the distances of the other. @param {Pair} pair @param {Run} moved @returns {Axis} */
export function alignedAxis({ after, alignment }, moved) {
  const { start, step } = moved.axis;
  const scale = scaleOf(alignment);
  if (moved === after) return { ...moved.axis, start: alignment.shift_mm + scale * start, step: scale * step };
  return { ...moved.axis, start: toLater(alignment, start), step: step / scale };
}

/** @param {Alignment} alignment */
function alignmentNote({ method, shift_mm, reversed, slip }) {
  if (method === "none") {
    return h("p", "note alignment", t("Not aligned: nothing shows clearly how the runs match. Flaws may be called new that have only moved. Enter a shift if you know it."));
  }
  const methods = { signal: t("Aligned by the rope's signal."), flaws: t("Aligned by the flaws."), given: t("Aligned by the shift that you entered.") };
  return h("p", "alignment", [
    methods[method],
    reversed && t("The later run went the other way."),
    t("Shift: {0} mm.", fixed(shift_mm, 1)),
    slip !== 0 && t("Slip: {0} %.", fixed(100 * slip, 2)),
  ].filter(Boolean).join(" "));
}

/** Says what a compared run does not vouch for. @param {Run} run @param {string} name */
function caveats(run, name) {
  if (!run.complete) return [h("h3", {}, t("Incomplete"), " · ", name), verdictNote(run), uninspectedCard(run, maxStretches)];
  const notSought = notSoughtText(run);
  return notSought && h("p", {}, name, " · ", h("b", {}, notSought));
}

/** @param {Pair} pair @param {Run} run whose distances the page shows @param {(from: number, to: number) => void} zoom */
export function changesCard({ before, after, alignment, found, refusal }, run, zoom) {
  const rows = found?.flaws.map((change) => {
    const flaw = /** @type {Flaw} */ (change.after ?? change.before);
    // The comparison is in the earlier run's distances.
    const position_mm = run === after ? toLater(alignment, flaw.position_mm) : flaw.position_mm;
    return { ...change, flaw: { ...flaw, position_mm } };
  });
  return card(t("Changes from {0} to {1}", dateTime(before.started), dateTime(after.started)),
    h("div", "pad stack comparison",
      caveats(after, t("The later run")),
      caveats(before, t("The earlier run")),
      found?.same_rope === false && h("p", "note bad", t("These runs are tagged as different ropes. Unless a tag is wrong, their flaws have nothing to do with each other.")),
      found ? alignmentNote(alignment) : h("p", {}, refusal),
      alignment.gain !== undefined && h("p", "note", t("The rope's own signal is {0} times as high, so the sensor's gain may have changed, and the peaks with it.", alignment.gain)),
      found?.same_channels === false && h("p", "note", t("The channels' settings differ, which alone can change a peak."))),
    rows && table(rows.sort((a, b) => a.flaw.position_mm - b.flaw.position_mm), [
      [t("Position"), (c) => metres(c.flaw.position_mm), "number"],
      [t("Change"), (c) => changeState(c.change)],
      [t("Kind"), (c) => kindName(c.flaw)],
      [t("Peak before"), (c) => peakOf(c.before), "number"],
      [t("Peak after"), (c) => peakOf(c.after), "number"],
      [t("Width before"), (c) => widthOf(c.before), "number"],
      [t("Width after"), (c) => widthOf(c.after), "number"],
      [t("Grade"), (c) => gradeState(c.flaw)],
      ["", (c) => button(t("Show"), () => zoom(...around(c.flaw))), "number"],
    ], noFlawsText(before, after)));
}
