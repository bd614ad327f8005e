// Every device by time, worst first.
import { get } from "../lib/agent.js";
import { h, show } from "../lib/dom.js";
import { lackingNote } from "../lib/fleet.js";
import { dateTime, goodShare, number, tick, unknown, when } from "../lib/format.js";
import { link } from "../lib/page.js";
import { card, cardHead, choices, completeness, empty, figures, legend, pager, periods, qualityName, qualityState, select, state, toneOf, usualPeriod, valueOf } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { alertsGlance } from "./alerts.js";
import { ropeGlance } from "./rope.js";

const pageSize = 50;
const mostFilters = 6;

/** @param {import("../lib/page.js").Page} page */
export function rollCallPage(page) {
  const [picker, summary, filters, list, foot] = [h("div"), h("div", "stack"), h("div", "row"), h("div"), h("footer", "row apart")];
  const from = () => page.get("from") || usualPeriod(page.pipeline.inputs);
  const change = (/** @type {Record<string, string | number>} */ changes) => {
    page.set({ offset: "", ...changes });
    refresh();
  };
  const search = h("input", { type: "search", value: page.get("search"), maxlength: 90, placeholder: t("Search devices"), "aria-label": t("Search devices"),
    oninput: (e) => change({ search: valueOf(e) }) });
  page.root.append(
    h("div", "row apart", h("h1", {}, t("Roll call")), picker),
    summary,
    h("div", "split",
      h("section", "card", cardHead(t("Devices, worst first"), h("div", "row filters", search, filters)), list, foot),
      h("div", "stack", page.pipeline.streams.slice(0, 3).map((s) => ropeGlance(page, s.input)), backfillsGlance(page), alertsGlance(page))));

  const refresh = page.every(1000, async (signal) => {
    show(picker, choices(periods, from(), (value) => change({ from: value })));
    const offset = Number(page.get("offset"));
    const tag = [...page.params].filter(([name]) => name.startsWith("tag.")).map(([name, value]) => `${name.slice(4)}=${value}`);
    /** @type {RollCall} */
    const roll = await get("roll-call", { from: from(), search: page.get("search"), input: page.get("input"), tag, offset, limit: pageSize }, signal);
    const filter = (/** @type {string} */ key, /** @type {string} */ name, /** @type {string[]} */ values) =>
      select(name, [["", t("{0}: all", name)], ...values.map((v) => [v, `${name}: ${v}`])], page.get(key), (value) => change({ [key]: value }));
    show(filters,
      page.pipeline.inputs.length > 1 && filter("input", t("Input"), page.pipeline.inputs.map((i) => i.name)),
      Object.entries(roll.tags).slice(0, mostFilters).map(([name, values]) => filter("tag." + name, name, values)));
    show(summary, lackingNote(roll), summarize(roll));
    show(list, roll.total ? h("div", "roll", overall(roll), scale(roll), roll.devices.map((d) => row(roll, d, from())))
      : empty(page.pipeline.devices ? t("No device matches.") : t("This pipeline polls no device.")));
    show(foot,
      legend([["fill good", t("Good")], ["fill uncertain", t("Suspect")], ["fill bad", t("Failed")], ["fill absent", t("Not collected")], ["none", t("No slot")]]),
      pager(offset, pageSize, roll.total, (to) => change({ offset: to })));
  });
}

/** A gap that has been filled leaves no trace in its row, so this card tells of it. @param {import("../lib/page.js").Page} page */
function backfillsGlance(page) {
  const box = h("div");
  page.watch((p) => {
    const fills = [p, ...(p.fleet?.members ?? []).map((m) => m.status)].flatMap((status) => status?.backfills ?? []);
    const latest = fills.sort((a, b) => Date.parse(b.time) - Date.parse(a.time)).slice(0, 3);
    box.hidden = !latest.length;
    show(box, card(t("Backfilled lately"), h("ul", "feed", latest.map(({ input, device, time, values }) =>
      h("li", {}, h("div", "row apart", h("b", {}, device), h("small", {}, when(time))),
        h("a", { href: link("device", { input, device, from: new Date(Date.parse(time) - 60 * intervalOf(p, input)).toISOString() }) }, t("{0} values from the device's log", values)))))));
  });
  return box;
}

/** In milliseconds. @param {Pipeline} p @param {string} input */
const intervalOf = (p, input) => 1000 * (p.inputs.find((i) => i.name === input)?.interval_seconds ?? 1);

/** @param {RollCall} roll */
function summarize(roll) {
  const now = (/** @type {string} */ prefix) => Object.entries(roll.now).reduce((sum, [q, n]) => sum + (q.startsWith(prefix) ? n : 0), 0);
  const missing = roll.expected - roll.good;
  return figures([
    completeness(roll),
    { name: t("Good now"), value: `${number(now("Good"))} / ${number(roll.total)}`, note: t("devices, in their last slot") },
    { name: t("Failing now"), value: number(now("Bad")), tone: now("Bad") > 0 && "bad", note: t("a value is missing") },
    { name: t("Suspect now"), value: number(now("Uncertain")), tone: now("Uncertain") > 0 && "uncertain", note: t("a value did not pass its checks") },
    { name: t("Slots in gaps"), value: roll.unknown ? unknown : number(missing), note: t("each with its reason") },
  ]);
}

/** @param {RollCall} roll @param {number} column */
const timeOf = (roll, column) => Date.parse(roll.from) + (column * (Date.parse(roll.to) - Date.parse(roll.from))) / roll.columns.length;

/** @param {RollCall} roll @param {number} first @param {number} count @param {string} tone @param {string} text */
function span(roll, first, count, tone, text, style = "") {
  const n = roll.columns.length / 100;
  return h("i", { class: "fill " + tone, style: `left: ${first / n}%; width: ${count / n}%; ${style}`, title: `${when(timeOf(roll, first))} – ${when(timeOf(roll, first + count))}\n${text}` });
}

/** The share of slots that are not Good hangs from the top, and is never too thin to see. @param {RollCall} roll */
function overall(roll) {
  return h("div", "all", h("b", {}, roll.total === 1 ? t("One device") : t("All {0} devices", roll.total)), h("span"),
    h("div", "strip", roll.columns.map((c, i) => [
      c.expected > 0 && span(roll, i, 1.1, c.unknown ? "uncertain" : "good", goodShare(c)),
      !c.unknown && c.good < c.expected && span(roll, i, 1, "bad", goodShare(c), `height: max(3px, ${100 - (100 * c.good) / c.expected}%); z-index: 1`),
    ])),
    h("b", {}, goodShare(roll)));
}

/** @param {RollCall} roll */
function scale(roll) {
  const [from, to] = [Date.parse(roll.from), Date.parse(roll.to)];
  const step = 60_000 * ([1, 3, 10, 30, 60, 240, 1440, 7200, 43_200].find((minutes) => (to - from) / (minutes * 60_000) <= 7.5) ?? 86_400);
  const offset = Date.parse(dateTime(to).replace(" ", "T") + "Z") - to;
  const ticks = [];
  for (let at = Math.ceil((from + offset) / step) * step - offset; at < to; at += step) {
    ticks.push(h("span", { style: `left: ${(100 * (at - from)) / (to - from)}%` }, tick(at, step)));
  }
  return h("div", "scale", h("span"), h("span"), h("div", "ticks", ticks), h("span"));
}

/** @param {RollCall} roll @param {RollRow} d @param {string} from */
function row(roll, d, from) {
  return h("a", { href: link("device", { input: d.input, device: d.device, from }) },
    h("span", { title: [d.device, d.member && t("polled by {0}", d.member)].filter(Boolean).join(", ") }, h("b", {}, d.device), " ", h("small", {}, [d.input, ...Object.values(d.tags ?? {})].join(" · "))),
    h("span", {}, !d.quality && roll.unreachable ? state("uncertain", t("Not known")) : qualityState(d.quality, d.reason), " ", h("small", {}, d.member)),
    h("div", "strip", d.spans.map((s) => span(roll, s.first, s.count, s.unknown ? "uncertain" : toneOf(s.quality), s.unknown ? t("Not known") : qualityName(s.quality)))),
    h("span", d.good === d.expected ? "soft" : "", goodShare(d)));
}
