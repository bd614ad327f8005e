// Consumption, cost and statistics. The agent makes every sum, and the files in ../reports show them.
import { download, get, isLoss } from "../lib/agent.js";
import { h } from "../lib/dom.js";
import { lackingNote } from "../lib/fleet.js";
import { button, empty } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { controls } from "../reports/controls.js";
import { correctionsCard } from "../reports/corrections.js";
import { costsCard, tariffCard } from "../reports/costs.js";
import { drawing } from "../reports/drawing.js";
import { quantitiesOf } from "../reports/quantities.js";
import { questionsCard } from "../reports/questions.js";
import { ranking } from "../reports/ranking.js";
import { Selection } from "../reports/selection.js";
import { lossNote, missingNote, summary } from "../reports/summary.js";
import { groupsCard, metersCard, notesCard, rowsCard } from "../reports/tables.js";

/** A report on more devices than this is made only when it is asked for. */
const maxUnaskedDevices = 500;

/** @param {string} text */
const message = (text) => h("div", "card", empty(text));

/** @param {import("../lib/page.js").Page} page */
export function reportsPage(page) {
  const selection = new Selection(page);
  if (!selection.points.length) return page.root.append(h("h1", {}, t("Reports")), message(t("The pipeline has no numeric point.")));

  let asked = page.params.size > 0 || selection.point.devices <= maxUnaskedDevices;
  // The default period moves with the clock, so the downloads take the query of the report that is shown.
  let query = selection.query();
  const outcome = h("p", { class: "note good", role: "status", tabindex: -1, hidden: true });
  const body = h("div", "stack");

  /** @param {Record<string, string>} changes */
  function change(changes) {
    asked = true;
    page.set(changes);
    query = selection.query();
    outcome.hidden = true;
    refresh();
  }

  /** @type {import("../reports/action.js").Actor} */
  const actor = {
    mayAct: page.mayAct,
    done(text) {
      refresh();
      outcome.textContent = text;
      outcome.hidden = false;
      outcome.focus();
    },
  };

  /** @param {string} format */
  function save(format) {
    const name = ["report", query.point, ...query.by].join("-") + "." + format;
    return page.attempt("download", () => download("report", { ...query, format }, name));
  }

  page.root.append(
    h("div", "row apart", h("h1", {}, t("Reports")),
      h("div", "row on-screen", button(t("Download CSV"), () => save("csv"), { id: "csv" }), button(t("Download Excel"), () => save("xlsx")))),
    controls(selection, change), outcome, body);

  const refresh = page.every(Infinity, async (signal) => {
    if (!asked) return body.replaceChildren(message(t("Choose what to report on, and press Show.")));
    body.replaceChildren(message(t("Working…")));
    /** @type {FullReport} */
    let report;
    try {
      report = await get("report", { ...query, full: "true" }, signal);
    } catch (error) {
      if (signal.aborted) return;
      body.replaceChildren(...(isLoss(error) ? [h("p", "note bad", t("The agent did not answer."))] : []));
      throw error;
    }
    if (!signal.aborted) body.replaceChildren(reportView(report, selection, actor, signal));
  });
}

/** @param {FullReport} report @param {Selection} selection @param {import("../reports/action.js").Actor} actor @param {AbortSignal} signal */
function reportView(report, selection, actor, signal) {
  const quantities = quantitiesOf(report);
  return h("div", "stack",
    lackingNote(report),
    lossNote(report),
    questionsCard(report.questions, actor),
    missingNote(report),
    report.notices.length > 0 && h("div", "note notices", h("ul", {}, report.notices.map((text) => h("li", {}, text)))),
    quantities.length === 0 && message(t("Nothing is stored for that period.")),
    quantities.length > 1 && h("p", "note", t("The selection has more than one unit or kind, and each is added up by itself.")),
    quantities.map((quantity) => [
      summary(quantity, report, selection),
      drawing(quantity, selection, !!report.unreachable?.length, signal),
      h("div", "pair", tariffCard(quantity), ranking(quantity)),
      groupsCard(quantity, selection),
      metersCard(quantity),
      costsCard(quantity, selection),
      rowsCard(quantity, selection),
    ]),
    notesCard(report.meters),
    correctionsCard(report.corrections, actor));
}
