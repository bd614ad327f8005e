// A run's flaws, as a list and as curves.
import { get } from "./agent.js";
import { chart, colours } from "./chart.js";
import { around, linkToPlace, samplesBetween, shadeDoubts, zigzag } from "./curves.js";
import { h } from "./dom.js";
import { metres, number, unknown } from "./format.js";
import { card, empty, state, table } from "./parts.js";
import { noFlawsText } from "./verdict.js";
import { t, wordFor } from "./words.js";

const grades = { severe: t("Severe"), moderate: t("Moderate"), minor: t("Minor"), rough: t("Rough") };
const kinds = { local_fault: t("Local fault"), loss_of_area: t("Loss of area"), rough: t("Rough") };

/** @param {Pick<Flaw, "flaw_kind" | "kind">} flaw */
const kindOf = (flaw) => flaw.flaw_kind ?? flaw.kind ?? "";

/** @param {Pick<Flaw, "flaw_kind" | "kind">} flaw */
export const kindName = (flaw) => wordFor(kinds, kindOf(flaw));

/** @param {Size} flaw */
export const gradeState = (flaw) => state(flaw.grade === "severe" ? "bad" : flaw.grade === "minor" ? "" : "uncertain", wordFor(grades, flaw.grade));

/** A peak that may be higher than was measured says so. @param {Size | undefined} flaw */
export const peakOf = (flaw) => (flaw ? (flaw.clipped || flaw.partial ? "≥ " : "") + number(flaw.peak) + (kindOf(flaw) === "loss_of_area" ? " %" : "") : unknown);

/** @param {Size | undefined} flaw */
export const widthOf = (flaw) => (flaw ? `${flaw.partial ? "≥ " : ""}${number(Math.round(flaw.width_mm))} mm` : unknown);

/** Says where a flaw lies if the rope stood still before it. @param {Flaw} flaw */
const ifStoodText = (flaw) => flaw.position_if_stood_mm !== undefined && t("At {0} if the rope stood still", metres(flaw.position_if_stood_mm));

/** @param {Flaw} flaw */
function noteOn(flaw) {
  const size = flaw.clipped ? t("Clipped, so it may be higher") : flaw.partial && t("Partly unseen, so it may be larger");
  return [ifStoodText(flaw), size].filter(Boolean).join("; ");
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
    clear: () => box.replaceChildren(),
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
      if (!list.length) box.replaceChildren(empty(!run.ended && looking ? t("None so far.") : noFlawsText(run)));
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
  const ifStood = ifStoodText(flaw);
  return h("a", { href: linkToPlace(run, around(flaw)) },
    h("div", "row apart", h("b", {}, metres(flaw.position_mm)), gradeState(flaw)),
    curve.stored.some(Boolean) ? box : empty(t("Samples removed")),
    h("small", {}, kindName(flaw), " · ", peakOf(flaw)),
    ifStood && h("p", {}, h("small", {}, ifStood)));
}

/** @param {Run} run */
export function flawsCard(run) {
  return card(t("Flaws"), table(run.flaws.toSorted((a, b) => a.position_mm - b.position_mm), [
    [t("Position"), (f) => h("a", { href: linkToPlace(run, around(f)) }, metres(f.position_mm)), "number"],
    [t("Grade"), gradeState],
    [t("Kind"), (f) => [kindName(f), " ", h("small", {}, f.channel)]],
    [t("Width"), widthOf, "number"],
    [t("Peak"), peakOf, "number"],
    run.flaws.some(noteOn) && [t("Note"), noteOn, "words"],
  ], noFlawsText(run)));
}
