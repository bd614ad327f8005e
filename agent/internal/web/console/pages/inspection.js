// A run on paper.
import { get } from "../lib/agent.js";
import { channelCharts, curveLegend } from "../lib/curves.js";
import { h } from "../lib/dom.js";
import { dateTime, number, zone } from "../lib/format.js";
import { link } from "../lib/page.js";
import { button, cardHead, table } from "../lib/parts.js";
import { blindCard, doubtsNote, flawsCard, runFigures, wholeOf, worstCard } from "../lib/runs.js";
import { t } from "../lib/words.js";

/** What one analysis looked for. @param {Summary} s */
function scope(s) {
  return (s.local_fault_channels || s.loss_of_area_channels) && h("p", "scope",
    s.local_fault_channels ? t("Searched for local faults on {0}.", s.local_fault_channels) : t("Not searched for local faults."), " ",
    s.loss_of_area_channels ? t("Searched for loss of area on {0}, with these limits: {1}.", s.loss_of_area_channels, s.area_limits ?? "")
      : t("Not searched for loss of area, since no limits are set."));
}

/** @param {import("../lib/page.js").Page} page */
export function inspectionPage(page) {
  const name = { input: page.get("input"), run: page.get("run") };
  page.every(Infinity, async (signal) => {
    const [run, curve] = /** @type {[Run, Curve]} */ (await Promise.all([get("stream/run", name, signal), get("stream/curve", { ...name, points: 1500 }, signal)]));
    const [worst, charts] = [worstCard(signal), channelCharts(signal, run.axis, { height: 160 })];
    await worst.set(run, signal);
    charts.draw(wholeOf(run), { axis: run.axis, curve }, run);
    page.root.append(h("article", "paper stack",
      h("div", "row apart on-screen", h("a", { href: link("run", name) }, "‹ ", t("Back to the run")), button(t("Print"), () => print(), { class: "primary" })),
      h("div", {}, h("small", {}, "Rollcall · ", run.site), h("h1", {}, t("Rope inspection: {0}", run.input))),
      h("div", "card", table([run], [
        [t("Run"), (r) => r.run],
        [t("Started"), (r) => dateTime(r.started)],
        [t("Ended"), (r) => (!r.ended ? t("Not ended") : r.doubts.includes("interrupted") ? t("By {0}", dateTime(r.ended)) : dateTime(r.ended))],
        [t("Spacing"), (r) => `${number(r.axis.step)} ${r.axis.unit}`, "number"],
      ])),
      runFigures(run),
      run.summaries.map(scope),
      !run.ended && h("p", "note bad", t("The run has not ended, so this report is not whole.")),
      doubtsNote(run),
      h("section", "card", cardHead(t("Curves"), curveLegend()), charts.figures),
      worst.card, flawsCard(run), blindCard(run),
      h("p", "soft", t("Grades rank signals. They do not measure the rope's strength, and this report claims conformance to no standard."), " ",
        t("Times are in {0}.", zone()), " ", t("Made at {0}.", dateTime(page.pipeline.time))),
      h("div", "signatures", [t("Inspector"), t("Signature"), t("Date")].map((text) => h("p", {}, text)))));
  });
}
