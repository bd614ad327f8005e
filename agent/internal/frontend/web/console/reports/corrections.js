// The corrections that bear on a report: who recorded each, when and why, and a way to undo it.
import { h } from "../lib/dom.js";
import { dateTime, number } from "../lib/format.js";
import { state } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { actionButtons, actionForm, commandList, signInHint } from "./action.js";
import { pagedCard } from "./cells.js";

/** @typedef {import("./action.js").Actor} Actor */

const pageSize = 10;

/** @param {Correction} c */
function describe(c) {
  const time = (/** @type {string | undefined} */ text) => (text ? dateTime(text) : "");
  switch (c.kind) {
    case "exchange": return t("Meter exchanged at {0}. The old one ended at {1}, and the new one began at {2}.", time(c.at), number(Number(c.old)), number(Number(c.new)));
    case "scale": return t("Multiplied by {0} from {1} to {2}.", c.factor ?? "", time(c.from), time(c.to));
    case "exclude": return t("The values from {0} to {1} are left out.", time(c.from), time(c.to));
    case "accept": return t("The step at {0} is accepted as consumption.", time(c.at));
    case "dismiss": return t("The step at {0} is dismissed.", time(c.at));
    case "rename": return t("Renamed to {0}.", c.new_name ?? "");
    default: return c.kind;
  }
}

/** @param {Signed} record */
const signature = ({ by, recorded, reason }) => `${by} · ${dateTime(recorded)} · ${reason}`;

/** @param {Correction} correction @param {Actor} actor */
function undoing(correction, actor) {
  if (!actor.mayAct) return commandList([`rollcall correct undo ${correction.id}`]);
  return actionButtons([[t("Undo"), (cancel) => actionForm({
    route: "corrections/undo",
    explanation: t("The correction will no longer apply, and stays on record."),
    fields: [],
    submit: t("Undo the correction"),
    request: (typed) => ({ id: correction.id, ...typed }),
    done: () => actor.done(t("Correction {0} is undone.", correction.id)),
    cancel,
  })]]);
}

/** @param {Correction} correction @param {Actor} actor */
function correctionItem(correction, actor) {
  const { undone } = correction;
  return h("li", {},
    h("div", "row",
      h("h3", {}, correction.device), h("small", {}, [correction.input, correction.point, correction.id].filter(Boolean).join(" · ")),
      h(undone ? "s" : "span", {}, describe(correction))),
    h("p", "soft", signature(correction)),
    undone ? h("p", "soft", state("absent", t("Undone")), " ", signature(undone)) : undoing(correction, actor));
}

/** @param {Correction[]} corrections @param {Actor} actor */
export function correctionsCard(corrections, actor) {
  const latestFirst = corrections.toSorted((a, b) => Date.parse(b.recorded) - Date.parse(a.recorded));
  const hint = !actor.mayAct && corrections.some((c) => !c.undone) && signInHint();
  return corrections.length > 0 && pagedCard("corrections", t("Corrections"), latestFirst, pageSize,
    (page) => h("ul", "feed", page.map((correction) => correctionItem(correction, actor))), hint);
}
