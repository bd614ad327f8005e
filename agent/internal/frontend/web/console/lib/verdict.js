// Whether a run vouches for its rope, and why not. Only this module says that no flaw was found.
import { around, linkToPlace } from "./curves.js";
import { h } from "./dom.js";
import { metres } from "./format.js";
import { link } from "./page.js";
import { card, state, table } from "./parts.js";
import { language, t, wordFor } from "./words.js";

const doubtNames = {
  not_ended: t("Not ended"),
  length_unknown: t("Length not known"),
  short: t("Ended short"),
  long: t("Longer than the rope"),
  interrupted: t("Interrupted"),
  holes: t("Holes"),
  unsearched: t("Partly searched"),
  rough: t("Rough"),
  standing: t("The rope may have stood"),
  restarted: t("Distances may be shifted"),
  continued: t("Distances may be wrong"),
  loss_undetectable: t("Loss cannot be detected"),
  not_analyzed: t("Not analyzed"),
  analysis_failed: t("Analysis failed"),
  signal_unchecked: t("Signal not checked"),
  findings_lost: t("Findings lost"),
  samples_unsearched: t("Samples removed before the search"),
  samples_removed: t("Samples removed"),
  channel_unsearched: t("A channel was not searched"),
  motion_unchecked: t("Standing rope would go unnoticed"),
  after_end: t("No live signal at the end"),
  went_on: t("The pass went on in another run"),
  severe_before: t("An earlier run had a severe flaw"),
};

const causeNames = {
  hole: t("Hole"),
  not_reached: t("Not reached"),
  stood: t("Not reached if the rope stood still"),
  turned_back: t("The rope may have gone back from here"),
  unplaced: t("Place on the rope not known"),
  removed: t("Samples removed before the search"),
  rough: t("Rough"),
  unsearched: t("Not searched"),
  dead: t("Dead channel"),
  stuck: t("Stuck channel"),
  saturated: t("Saturated channel"),
  no_signal: t("No rope signal"),
  weak: t("Weak signal"),
  sensor_fault: t("Sensor fault"),
  not_a_number: t("Invalid samples"),
  too_short: t("Too short to search"),
  wrong_period: t("Not this rope's strand wave"),
  off_zero: t("The zero is off"),
  beside_hole: t("Beside short holes"),
};

/** The agent's English notes on these have details that no translated name or figure gives. */
const detailedDoubts = ["continued", "analysis_failed", "channel_unsearched", "went_on", "severe_before"];

const soughtNames = { local_fault: t("local faults"), loss_of_area: t("loss of area") };

/** @param {string} text */
const sentence = (text) => text.replace(/^./, (first) => first.toUpperCase()) + ".";

/** @param {RunFacts} run */
export const verdictName = (run) => (run.complete ? t("Complete run") : t("Incomplete"));

/** @param {RunFacts} run */
export const verdictState = (run) => state(run.complete ? "good" : "bad", verdictName(run));

/** The verdict in a sentence or two. @param {Run} run */
export function verdictLine(run) {
  const count = run.flaws.length;
  if (run.complete) return count ? t("Complete. Flaws found: {0}.", count) : t("Complete. No flaw was found.");
  if (count) return t("Incomplete. This run does not vouch for the rope. Flaws found: {0}, and there may be more.", count);
  return t("Incomplete. This run does not vouch for the rope.");
}

/** What stands in place of an empty list of these runs' flaws. @param {RunFacts[]} runs */
export function noFlawsText(...runs) {
  if (runs.every((run) => run.complete)) return t("No flaw was found.");
  return t("Incomplete. The rope may have flaws that are not listed.");
}

/** A short state for each reason to doubt a run. @param {RunFacts} run @param {boolean} [halted] */
export function doubtStates(run, halted) {
  return run.doubts.flatMap((kind, i) => {
    if (kind === "not_ended") return [state("", halted ? t("Halted") : t("Not ended")), " "];
    return [state("uncertain", wordFor(doubtNames, kind), run.notes[i]), " "];
  });
}

/** @param {string} kind @param {string} note @param {boolean} [halted] */
function doubtText(kind, note, halted) {
  if (kind === "not_ended") return halted ? t("Halted. The run goes on when the rope moves again.") : t("The run has not ended.");
  if (language === "en" || !Object.hasOwn(doubtNames, kind)) return sentence(note);
  const name = wordFor(doubtNames, kind);
  return detailedDoubts.includes(kind) ? `${name}（${note}）` : name;
}

/** Names the kinds of flaw that nobody looked for. @param {Run} run */
export function notSoughtText(run) {
  // An analysis says what it looks for only when it has finished.
  const searching = !run.analyzed && (!run.ended || run.flaws.length > 0);
  if (searching || !run.not_sought.length) return "";
  return t("Not looked for: {0}.", run.not_sought.map((kind) => wordFor(soughtNames, kind)).join(", "));
}

/** The verdict with its doubts, the halts, and why the run ended. @param {Run} run @param {boolean} [halted] */
export function verdictNote(run, halted) {
  const notSought = notSoughtText(run);
  const allClear = run.complete && !run.flaws.length && !run.doubts.includes("severe_before");
  return h("section", { class: ["note verdict", allClear && "good", !run.complete && "bad"].filter(Boolean).join(" ") },
    h("h2", {}, verdictLine(run)),
    notSought && h("p", {}, h("b", {}, notSought)),
    run.doubts.length > 0 && h("ul", {}, run.doubts.map((kind, i) => h("li", {}, doubtText(kind, run.notes[i], halted)))),
    run.halts.length > 0 && h("p", {}, t("Halted at {0}, and went on.", run.halts.map((halt) => metres(halt.position_mm)).join("; "))),
    run.reason && h("p", {}, t("Why the run ended: {0}.", run.reason)));
}

/** @param {Stretch} stretch */
function causeText({ cause, text }) {
  if (language === "en" || !Object.hasOwn(causeNames, cause)) return sentence(text);
  const name = wordFor(causeNames, cause);
  // Only the agent's text says why there is a hole.
  return cause === "hole" ? `${name}（${text}）` : name;
}

/** @param {Run} run @param {Stretch} stretch */
function stretchLink(run, { from_mm: from, to_mm: to = from }) {
  const place = around({ position_mm: (from + to) / 2, width_mm: Math.abs(to - from) });
  return h("a", { href: linkToPlace(run, place) }, metres(from));
}

/** The stretches that were not inspected, or false if there are none.
 * @param {Run} run @param {number} [maxRows] beyond which it links to the run's own page */
export function uninspectedCard(run, maxRows = Infinity) {
  const more = run.uninspected.length - maxRows;
  return run.uninspected.length > 0 && card(t("Not inspected: check by other means"),
    table(run.uninspected.slice(0, maxRows), [
      [t("From"), (s) => stretchLink(run, s), "number"],
      [t("Up to"), (s) => (s.to_mm === undefined ? t("unknown") : metres(s.to_mm)), "number"],
      [t("Channel"), (s) => s.channel ?? t("all")],
      [t("Reason"), causeText, "words"],
    ]),
    more > 0 && h("footer", {}, h("a", { href: link("run", { input: run.input, run: run.run }) }, t("{0} more", more))));
}
