// What the rope's pages say of a run.
import { get } from "./agent.js";
import { chart, colours } from "./chart.js";
import { distance, placeOf, samplesBetween, shadeDoubts, zigzag } from "./curves.js";
import { h } from "./dom.js";
import { metres, number, percent, unknown } from "./format.js";
import { link } from "./page.js";
import { card, empty, figures, state, table } from "./parts.js";
import { language, t, wordFor } from "./words.js";

const grades = { severe: t("Severe"), moderate: t("Moderate"), minor: t("Minor"), rough: t("Rough") };
const kinds = { local_fault: t("Local fault"), loss_of_area: t("Loss of area"), rough: t("Rough") };
const doubtNames = {
  not_ended: t("Not ended"),
  interrupted: t("Interrupted"),
  restarted: t("Distances are shifted"),
  continued: t("Distances may be wrong"),
  rough: t("Rough"),
  channel_unsearched: t("A channel was not searched"),
  loss_undetectable: t("Loss cannot be detected"),
  samples_removed: t("Samples removed"),
  not_analyzed: t("Not analyzed"),
  analysis_failed: t("Analysis failed"),
};

/** @param {Flaw} flaw */
const kindOf = (flaw) => flaw.flaw_kind ?? flaw.kind ?? "";

/** @param {Flaw} flaw */
export const gradeState = (flaw) => state(flaw.grade === "severe" ? "bad" : flaw.grade === "minor" ? "" : "uncertain", wordFor(grades, flaw.grade));

/** A peak that may be higher than was measured says so. @param {Flaw | undefined} flaw */
export const peakOf = (flaw) => (flaw ? (flaw.clipped || flaw.partial ? "≥ " : "") + number(flaw.peak) + (kindOf(flaw) === "loss_of_area" ? " %" : "") : unknown);

/** @param {Flaw} flaw */
export const kindName = (flaw) => wordFor(kinds, kindOf(flaw));

/** Whether a stream's open run is being searched. @param {import("./page.js").Page} page @param {string} input */
export const isLooking = ({ pipeline }, input) =>
  pipeline.streams.some((s) => s.input === input && s.processors?.includes("flaws")) && pipeline.plugins.some((p) => p.type === "flaws" && p.running);

/** No count is given for a run in which nobody has looked. @param {RunFacts} run @param {number} count @param {boolean} [looking] */
export const flawCount = (run, count, looking) => (count > 0 || run.analyzed || looking ? number(count) : unknown);

/** A short state for each reason to doubt a run. @param {RunEntry | Run} run */
export function doubtStates(run) {
  const holes = typeof run.holes === "number" ? run.holes : run.holes.length;
  return [
    ...run.doubts.map((kind, i) => state(kind === "not_ended" ? "" : "uncertain", wordFor(doubtNames, kind), run.notes[i])),
    holes > 0 && state("uncertain", t("Holes: {0}", holes)),
    !holes && (run.coverage ?? 1) < 1 && state("uncertain", t("Partly searched")),
  ].flatMap((s) => (s ? [s, " "] : []));
}

/** How much rope these findings cover. Those of two channels can be of the same rope. @param {Finding[]} findings */
function covered(findings) {
  let [mm, reach] = [0, -Infinity];
  for (const [from, to] of findings.map((f) => [f.position_mm - f.width_mm / 2, f.position_mm + f.width_mm / 2]).sort((a, b) => a[0] - b[0])) {
    mm += Math.max(0, to - Math.max(from, reach));
    reach = Math.max(reach, to);
  }
  return mm;
}

/** All the reasons to doubt a run, in words. @param {Run} run */
export function doubtsNote(run) {
  const unsearched = covered(run.unsearched);
  const lost = () => metres(run.lost_samples * Math.abs(run.axis.step));
  const items = [
    ...run.doubts.flatMap((kind, i) => (kind === "not_ended" ? [] : [language === "en" ? run.notes[i].replace(/^./, (c) => c.toUpperCase()) + "." : `${wordFor(doubtNames, kind)}（${run.notes[i]}）`])),
    run.lost_samples > 0 && (run.holes.every((hole) => hole.samples) ? t("{0} of rope was not seen. Holes: {1}.", lost(), run.holes.length)
      : t("More than {0} of rope was not seen, since the length of a hole is unknown. Holes: {1}.", lost(), run.holes.length)),
    unsearched > 0 && t("{0} of rope could not be searched.", metres(unsearched)),
    run.rough.length > 0 && !run.doubts.includes("rough") && t("Some rope is rough, and can hide flaws."),
    !run.lost_samples && !unsearched && (run.coverage ?? 1) < 1 && t("Only {0} of the run was searched.", percent(run.coverage ?? 0)),
  ].filter(Boolean);
  return items.length > 0 && h("div", "note doubts", h("b", {}, t("This run does not vouch for the whole rope.")), h("ul", {}, items.map((item) => h("li", {}, item))));
}

/** @param {Run} run @param {boolean} [looking] whether an open run is being searched */
export function runFigures(run, looking) {
  const severe = run.flaws.filter((f) => f.grade === "severe").length;
  const open = !run.ended;
  const ends = [0, Math.max(0, run.extent - 1)].map((sample) => distance(run.axis.unit, placeOf(run.axis, sample), 10));
  return figures([
    { name: t("Flaws"), value: flawCount(run, run.flaws.length, open && looking), note: open ? (looking || run.flaws.length ? t("so far") : "") : run.analyzed ? t("in the whole run") : t("Not analyzed") },
    { name: t("Severe"), value: flawCount(run, severe, open && looking), tone: severe > 0 && "bad" },
    { name: t("Length"), value: distance(run.axis.unit, run.extent * Math.abs(run.axis.step), 10), note: t("{0} to {1}", ends[0], ends[1]) },
    { name: t("Searched"), value: run.coverage == null ? unknown : percent(run.coverage), tone: (run.coverage ?? 1) < 1 && "uncertain", note: open ? t("known when the run ends") : t("of that length") },
    { name: t("Samples lost"), value: run.doubts.includes("loss_undetectable") ? unknown : number(run.lost_samples), tone: run.lost_samples > 0 && "uncertain", note: t("{0} stored", run.samples) },
  ]);
}

/** The stretch in which a finding is shown. @param {Finding} f @returns {[number, number]} */
export function around(f) {
  const reach = Math.max(120, f.width_mm * 1.2);
  return [f.position_mm - reach, f.position_mm + reach];
}

/** @param {Run} run @param {Finding} f */
function linkTo(run, f) {
  const [from, to] = around(f);
  return link("run", { input: run.input, run: run.run, from, to });
}

/** In the detector's own order: by grade, then loss of area first, then by peak. @param {Flaw[]} flaws */
function worstFive(flaws) {
  const rank = (/** @type {Flaw} */ f) => 2 * ["minor", "moderate", "severe"].indexOf(f.grade) + Number(kindOf(f) === "loss_of_area");
  return flaws.toSorted((a, b) => rank(b) - rank(a) || b.peak - a.peak).slice(0, 5);
}

/** A card with the five worst flaws, each with its own curve. @param {AbortSignal} visit */
export function worstCard(visit) {
  const box = h("div", "pad worst");
  /** @type {Map<string, {tile: HTMLElement, end: AbortController}>} */
  const tiles = new Map();
  visit.addEventListener("abort", () => tiles.forEach(({ end }) => end.abort()));
  return {
    card: card(t("The five worst"), box),
    /** @param {Run} run @param {AbortSignal} signal @param {boolean} [looking] whether an open run is being searched */
    async set(run, signal, looking) {
      const wanted = new Map(worstFive(run.flaws).map((f) => [JSON.stringify([run.run, f]), f]));
      for (const [key, flaw] of wanted) {
        if (tiles.has(key)) continue;
        /** @type {Curve} */
        const curve = await get("stream/curve", { input: run.input, run: run.run, points: 240, ...samplesBetween(run.axis, ...around(flaw)) }, signal);
        const end = new AbortController();
        tiles.set(key, { end, tile: flawTile(end.signal, run, flaw, curve) });
      }
      for (const [key, { end }] of tiles) if (!wanted.has(key) && tiles.delete(key)) end.abort();
      const list = [...wanted.keys()].flatMap((key) => tiles.get(key)?.tile ?? []);
      if (!list.length) box.replaceChildren(empty(!run.ended && looking ? t("None so far.") : run.analyzed ? t("No flaw was found.") : t("Not analyzed")));
      else if (list.length !== box.children.length || list.some((tile, i) => tile !== box.children[i])) box.replaceChildren(...list);
    },
  };
}

/** @param {AbortSignal} signal @param {Run} run @param {Flaw} flaw @param {Curve} curve */
function flawTile(signal, run, flaw, curve) {
  const { box, plot } = chart(signal, 76, {
    padding: [4, 0, 4, 0], cursor: { show: false }, axes: [{ show: false }, { show: false }],
    series: [{}, { stroke: colours.line, width: 1.25, points: { show: false } }],
    scales: { x: { time: false, range: () => around(flaw) } },
    hooks: { drawClear: [(u) => shadeDoubts(u, run, flaw.channel)] },
  });
  plot.setData(zigzag({ axis: run.axis, curve }, run.axis.channels.findIndex((c) => c.name === flaw.channel)));
  return h("a", { href: linkTo(run, flaw) },
    h("div", "row apart", h("b", {}, metres(flaw.position_mm)), gradeState(flaw)),
    curve.stored.some(Boolean) ? box : empty(t("Samples removed")),
    h("small", {}, kindName(flaw), " · ", peakOf(flaw)));
}

/** @param {Run} run */
export function flawsCard(run) {
  return card(t("Flaws"), table(run.flaws.toSorted((a, b) => a.position_mm - b.position_mm), [
    [t("Position"), (f) => h("a", { href: linkTo(run, f) }, metres(f.position_mm)), "number"],
    [t("Grade"), gradeState],
    [t("Kind"), (f) => [kindName(f), " ", h("small", {}, f.channel)]],
    [t("Width"), (f) => `${number(Math.round(f.width_mm))} mm`, "number"],
    [t("Peak"), peakOf, "number"],
    run.flaws.some((f) => f.clipped || f.partial) &&
      [t("Note"), (f) => (f.clipped ? t("Clipped, so it may be higher") : f.partial && t("Partly unseen, so it may be larger")), "words"],
  ], run.analyzed ? t("No flaw was found.") : t("Not analyzed")));
}

/** The stretches for which a run does not vouch, or false if there are none. @param {Run} run */
export function blindCard(run) {
  const found = (/** @type {Finding[]} */ list, /** @type {string} */ what, /** @type {string} */ why) =>
    list.map((f) => ({ from: f.position_mm - f.width_mm / 2, to: f.position_mm + f.width_mm / 2, what, why: `${f.channel}: ${why}` }));
  const stretches = [
    ...run.holes.map((hole) => ({ from: placeOf(run.axis, hole.first_sample), to: hole.samples && placeOf(run.axis, hole.first_sample + hole.samples), what: t("Hole"), why: hole.reason })),
    ...found(run.unsearched, t("Not searched"), t("the sensor reported a fault, or the signal is flat, no number, or too short")),
    ...found(run.rough, t("Rough"), t("the background is high enough to hide flaws")),
  ].sort((a, b) => a.from - b.from);
  return stretches.length > 0 && card(t("Inspect by other means"), table(stretches, [
    [t("From"), (s) => h("a", { href: linkTo(run, { channel: "", position_mm: (s.from + (s.to ?? s.from)) / 2, width_mm: Math.abs((s.to ?? s.from) - s.from) }) }, metres(s.from)), "number"],
    [t("Up to"), (s) => (s.to === undefined ? t("unknown") : metres(s.to)), "number"],
    [t("Kind"), (s) => state("uncertain", s.what)],
    [t("Reason"), (s) => s.why, "words"],
  ]));
}

/** The whole of a run along its axis, and room for a hole of unknown length at its end. @param {Run} run @returns {[number, number]} */
export function wholeOf(run) {
  const [a, b] = [0, Math.max(10, run.extent) * (run.doubts.includes("interrupted") ? 1.03 : 1)].map((sample) => placeOf(run.axis, sample));
  return a < b ? [a, b] : [b, a];
}
