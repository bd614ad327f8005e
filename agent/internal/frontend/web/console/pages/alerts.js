// The alerts that are firing, and those that have been.
import { get } from "../lib/agent.js";
import { h, show } from "../lib/dom.js";
import { lackingNote } from "../lib/fleet.js";
import { when } from "../lib/format.js";
import { link } from "../lib/page.js";
import { card, cardHead, empty, state, table } from "../lib/parts.js";
import { t, wordFor } from "../lib/words.js";

/** @typedef {import("../lib/page.js").Page} Page */

const names = {
  device_down: t("Device down"),
  link_down: t("Link down"),
  store_failing: t("The store cannot be written"),
  data_lost: t("Data lost"),
  spike: t("Spike"),
  output_failing: t("Output failing"),
  disk_nearly_full: t("Disk nearly full"),
  plugin_crashing: t("Plugin crashing"),
  clock_suspect: t("The clock is suspect"),
  device_list_stale: t("Device list is out of date"),
  severe_flaw: t("Severe flaw"),
  history_full: t("History is full"),
  history_at_risk: t("History at risk"),
  member_lost: t("Member lost"),
  member_cut_off: t("Member cut off from devices"),
  pinned_member_absent: t("Pinned devices lack their member"),
  inputs_differ: t("Inputs differ"),
  clocks_differ: t("Clocks differ"),
  links_paused: t("Links paused"),
  etcd_failing: t("No contact with etcd"),
  etcd_nearly_full: t("etcd is nearly full"),
  etcd_full: t("etcd is full"),
};

/** @typedef {Alert & {time: string, resolved?: boolean}} Entry */

/** @param {Entry} a */
function badge(a) {
  const name = wordFor(names, a.name);
  if (a.resolved) return a.superseded_by ? state("", t("Superseded: {0}", name)) : state("good", t("Resolved: {0}", name));
  return state(a.severity === "critical" ? "bad" : "uncertain", name);
}

/** @param {Entry} a */
const summary = (a) => [a.summary, a.over_since && h("b", {}, " ", t("Over since {0}, and held in case it comes back.", when(a.over_since)))];

/** Another member's run is only in that member's console. @param {Page} page @param {Entry} a */
function linkTo(page, a) {
  if (a.run) return page.pipeline.streams.some((s) => s.input === a.input) && link("run", { input: a.input, run: a.run });
  return !!a.device && link("device", { input: a.input, device: a.device });
}

/** @param {Page} page @param {Entry} a */
const subject = (page, a) => h("a", { href: linkTo(page, a) }, a.run ? a.input : a.members ? t("{0} more", a.members) : (a.device ?? a.subject));

/** @param {Page} page @param {number} limit @param {(firing: Entry[], past: Entry[], answer: Lacking) => void} draw */
function watchAlerts(page, limit, draw) {
  /** @type {({events: AlertEvent[]} & Lacking) | undefined} */
  let answer;
  const redraw = () => answer && draw(page.pipeline.alerts.map((a) => ({ ...a, time: a.since })),
    answer.events.map(({ fields, ...event }) => ({ ...fields, ...event, resolved: fields.state === "resolved" })), answer);
  page.watch(redraw);
  page.every(1000, async (signal) => {
    answer = await get("alerts", { limit }, signal);
    redraw();
  });
}

/** Keeps one member's alerts from passing for its fleet's. @param {Page} page */
const ownOnlyNote = ({ pipeline }) => pipeline.in_fleet && !pipeline.fleet && h("p", "note", t("The other members have not answered yet, so their firing alerts are missing."));

/** @param {Page} page */
export function alertsPage(page) {
  const body = h("div", "stack");
  page.root.append(h("h1", {}, t("Alerts")), body);
  const list = (/** @type {Entry[]} */ entries, /** @type {string} */ time, /** @type {string} */ none) =>
    table(entries, [[time, (a) => when(a.time)], [t("Alert"), badge], [t("About"), (a) => subject(page, a)], [t("Summary"), summary, "words"]], none);
  watchAlerts(page, 100, (firing, past, answer) => show(body, lackingNote(answer), ownOnlyNote(page),
    card(t("Firing now"), list(firing, t("Since"), t("No alert is firing."))),
    card(t("History"), list(past, t("Time"), t("There has been no alert.")))));
}

/** A card with what is firing, and then what has lately been resolved. @param {Page} page */
export function alertsGlance(page) {
  const most = 7;
  const body = h("div");
  watchAlerts(page, 20, (firing, past) => {
    const entries = [...firing, ...past.filter((a) => a.resolved)].slice(0, most);
    show(body, ownOnlyNote(page),
      !firing.length && empty(t("No alert is firing.")),
      h("ul", "feed", entries.map((a) => h("li", {}, h("div", "row apart", badge(a), h("small", {}, when(a.time))), h("a", { href: linkTo(page, a) }, summary(a))))),
      firing.length > most && h("p", "pad soft", t("{0} more are firing.", firing.length - most)));
  });
  return h("section", "card", cardHead(t("Alerts"), h("a", { href: link("alerts") }, t("History"))), body);
}
