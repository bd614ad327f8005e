// A run on paper.
import { get } from "../lib/agent.js";
import { channelCharts, curveLegend } from "../lib/curves.js";
import { h } from "../lib/dom.js";
import { flawsCard, worstCard } from "../lib/flaws.js";
import { dateTime, zone } from "../lib/format.js";
import { link } from "../lib/page.js";
import { button, cardHead } from "../lib/parts.js";
import { factsCard, followRun, ropeName, runFigures, wholeOf } from "../lib/runs.js";
import { notSoughtText, uninspectedCard, verdictLine, verdictName, verdictNote } from "../lib/verdict.js";
import { t } from "../lib/words.js";

/** How much of a rope's name fits in a sheet's top margin. The report has all of it. */
const maxMarginCharacters = 120;
/** How many of the last flaws always share a sheet with the signatures. */
const flawsWithSignatures = 3;

/** Makes a CSS string, in which any text stays text. @param {string} text */
const cssString = (text) => `"${CSS.escape(text)}"`;

/** Fills the margins of every printed sheet, until the signal ends it. @param {Run} run @param {AbortSignal} signal */
function labelSheets(run, signal) {
  const name = [...ropeName(run)];
  const rope = name.length > maxMarginCharacters ? name.slice(0, maxMarginCharacters).join("") + "…" : name.join("");
  const [beforePage, beforeTotal, afterTotal] = t("Page {0} of {1}", "#", "#").split("#").map(cssString);
  const labels = {
    "--sheet-rope": cssString(t("Rope {0}", rope)),
    "--sheet-run": cssString(t("Run {0}", run.run)),
    "--sheet-verdict": cssString(verdictName(run)),
    "--sheet-number": `${beforePage} counter(page) ${beforeTotal} counter(pages) ${afterTotal}`,
  };
  const { style } = document.documentElement;
  for (const [property, value] of Object.entries(labels)) {
    style.setProperty(property, value);
    signal.addEventListener("abort", () => style.removeProperty(property));
  }
}

/** What the inspector signs. @param {Run} run @param {string} madeAt */
function closing(run, madeAt) {
  return h("div", "closing pad",
    h("p", {}, h("b", {}, verdictLine(run), " ", notSoughtText(run))),
    h("p", "soft", t("Grades rank signals. They do not measure the rope's strength, and this report claims conformance to no standard."), " ",
      t("Times are in {0}.", zone()), " ", t("Made at {0}.", dateTime(madeAt))),
    h("div", "signatures", [t("Inspector"), t("Signature"), t("Date")].map((text) => h("p", {}, text))));
}

/** Ends the list of flaws with the closing, in one block that no page break can part from the last flaws.
 * A browser takes "break-before: avoid" only as a wish, so that would not do.
 * @param {Run} run @param {string} madeAt */
function signedFlawsCard(run, madeAt) {
  const card = flawsCard(run);
  card.classList.add("signed");
  const table = card.querySelector("table");
  if (!table || run.flaws.length <= flawsWithSignatures) {
    card.classList.add("unbroken");
    card.append(closing(run, madeAt));
    return card;
  }
  const lastRows = [...table.tBodies[0].rows].slice(-flawsWithSignatures);
  const closingRow = h("tr", {}, h("td", { class: "words", colspan: lastRows[0].cells.length }, closing(run, madeAt)));
  table.append(h("tbody", "unbroken", lastRows, closingRow));
  return card;
}

/** @param {import("../lib/page.js").Page} page */
export function inspectionPage(page) {
  const paper = h("article", "paper stack");
  page.root.append(paper);
  const worst = worstCard(page.signal);
  /** Ends the charts and the labels of the report that is shown. */
  let edition = new AbortController();
  page.signal.addEventListener("abort", () => edition.abort());

  followRun(page, async (run, signal) => {
    const name = { input: run.input, run: run.run };
    /** @type {Curve} */
    const curve = await get("stream/curve", { ...name, points: 1500 }, signal);
    await worst.set(run, signal);
    edition.abort();
    edition = new AbortController();
    const charts = channelCharts(edition.signal, run.axis, { height: 160 });
    charts.draw(wholeOf(run), { axis: run.axis, curve }, run);
    labelSheets(run, edition.signal);
    page.title = `${ropeName(run)} · ${run.run}`;
    const curves = h("section", "card", cardHead(t("Curves"), curveLegend()), charts.figures);
    const signed = signedFlawsCard(run, page.pipeline.time);
    paper.replaceChildren(...[
      h("div", "row apart on-screen", h("a", { href: link("run", name) }, "‹ ", t("Back to the run")), button(t("Print"), () => print(), { class: "primary" })),
      h("div", {}, h("small", {}, "Rollcall · ", run.site), h("h1", {}, t("Rope inspection: {0}", ropeName(run)))),
      verdictNote(run), runFigures(run), factsCard(run), uninspectedCard(run),
      // With no flaws to stand beside them, the signatures stay with the curves.
      ...(run.flaws.length ? [curves, worst.card, signed] : [h("div", "stack unbroken", curves, signed)]),
    ].filter((part) => part !== false));
  });
}
