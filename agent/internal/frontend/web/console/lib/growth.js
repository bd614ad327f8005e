// Each flaw's size over all the runs of its rope.
import { get, Refusal } from "./agent.js";
import { changeState } from "./comparison.js";
import { h, show } from "./dom.js";
import { kindName, peakOf, widthOf } from "./flaws.js";
import { dateTime, metres } from "./format.js";
import { card, cardHead, pager, state, table } from "./parts.js";
import { t } from "./words.js";

/** How many runs stand side by side. */
const pageSize = 6;

/** @param {Growth["runs"][number]} run @param {string} ownID the run to which the others are aligned */
function runTitle(run, ownID) {
  const unaligned = run.run !== ownID && run.alignment?.method === "none";
  return [!run.complete && t("Incomplete"), unaligned && t("Not aligned"), ...dateTime(run.started).split(" ")].filter(Boolean).join("\n");
}

/** @param {FlawGrowth} flaw @param {Sighting} sighting */
function sightingCell(flaw, sighting) {
  if (sighting.state === "not seen") return state("uncertain", t("Not inspected"));
  if (sighting.state === "not found") return h("span", "soft", t("Not found"));
  return [h("div", {}, peakOf({ ...sighting, kind: flaw.kind })), h("small", {}, widthOf(sighting))];
}

/** @param {HTMLElement} box @param {Growth} growth @param {string} ownID @param {number} offset how many of the latest runs are left out */
function showGrowth(box, growth, ownID, offset) {
  const end = growth.runs.length - offset;
  const first = Math.max(0, end - pageSize);
  /** @type {[string, (flaw: FlawGrowth) => import("./dom.js").Content, "number"][]} */
  const runColumns = growth.runs.slice(first, end).map((run, i) => [runTitle(run, ownID), (flaw) => sightingCell(flaw, flaw.history[first + i]), "number"]);
  show(box, h("section", "card growth",
    cardHead(t("Growth over all runs of this rope"), pager(offset, pageSize, growth.runs.length, (to) => showGrowth(box, growth, ownID, to))),
    table(growth.flaws, [
      [t("Position"), (flaw) => metres(flaw.position_mm), "number"],
      [t("Change"), (flaw) => changeState(flaw.change)],
      [t("Kind"), kindName],
      ...runColumns,
    ]),
    h("footer", "soft", t("Each run gives a flaw's peak and width. Positions are those of this run."))));
}

/** A card that appears once a rope has several runs, and a flaw in one of them. @param {import("./page.js").Page} page */
export function growthCard(page) {
  const box = h("div");
  /** @type {Run | undefined} */
  let own;
  const load = page.every(Infinity, async (signal) => {
    if (!own?.analyzed) return;
    const { input, run } = own;
    try {
      /** @type {Growth} */
      const growth = await get("stream/growth", { input, run }, signal);
      if (growth.runs.length > 1 && growth.flaws.length > 0) showGrowth(box, growth, run, 0);
      else show(box);
    } catch (error) {
      if (!(error instanceof Refusal) || error.status >= 500) throw error;
      show(box, card(t("Growth over all runs of this rope"), h("p", "pad", error.message)));
    }
  });
  return {
    box,
    /** @param {Run} run */
    set(run) {
      own = run;
      load();
    },
  };
}
