// The agent's own state: plugins, backlogs, dead letters and the disk.
import { get } from "../lib/agent.js";
import { h, show } from "../lib/dom.js";
import { copiesCard, membersCard } from "../lib/fleet.js";
import { bytes, dateTime, duration, number, unknown, when } from "../lib/format.js";
import { card, figures, meter, state, table } from "../lib/parts.js";
import { t, wordFor } from "../lib/words.js";

const kinds = { input: t("Input"), processor: t("Processor"), output: t("Output") };

/** @param {import("../lib/page.js").Page} page */
export function pipelinePage(page) {
  const [body, letters] = [h("div", "stack"), h("div")];
  page.root.append(h("h1", {}, t("Pipeline")), body, letters);
  page.watch((p) => show(body,
    p.reload_failure && h("p", "note", h("b", {}, t("The last reload changed nothing.")), " ", p.reload_failure),
    p.store.damaged.map((file) => h("p", "note bad", t("{0} is damaged, and waits for repair.", file))),
    p.fleet && [membersCard(p, p.fleet), copiesCard(p.fleet)],
    summarize(p), outputs(p), h("div", "halves", plugins(p), h("div", "stack", disk(p), inputs(p))), losses(p)));
  page.every(5000, async (signal) => {
    /** @type {DeadLetters} */
    const { total, dead_letters: list } = await get("dead-letters", {}, signal);
    show(letters, card(t("Dead letters"), table(list, [
      [t("Refused"), (l) => when(l.refused_at)],
      [t("Output"), (l) => l.output],
      [t("Record"), ({ record: r }) => [r.kind, r.input, r.device, r.run].filter(Boolean).join(" · ")],
      [t("Reason"), (l) => l.reason, "words"],
    ], t("No output has refused a record.")),
    total > 0 && h("footer", "soft", t("The latest {0} of {1}.", list.length, total), " ", t("Send them again with: {0}", "rollcall replay --dead-letters --output NAME"))));
  });
}

/** @param {Pipeline["outputs"][number]} o */
const refused = (o) => o.dead_letters + (o.dead_letters_dropped ?? 0);

/** @param {Pipeline} p */
function summarize(p) {
  const running = p.plugins.filter((one) => one.running && !one.crash_loop).length;
  const letters = p.outputs.reduce((sum, o) => sum + refused(o), 0);
  const { outage_seconds: lasts, stream_outage_seconds: ropeLasts, bytes_per_day: daily } = p.disk;
  return figures([
    { name: t("Running for"), value: duration(Math.floor((Date.parse(p.time) - Date.parse(p.started)) / 1000)), note: t("since {0}", dateTime(p.started)) },
    { name: t("Plugins running"), value: `${running} / ${p.plugins.length}`, tone: running < p.plugins.length && "bad", note: t("restarts: {0}", p.plugins.reduce((sum, one) => sum + one.restarts, 0)) },
    { name: t("Largest backlog"), value: number(Math.max(0, ...p.outputs.map((o) => o.backlog))), tone: p.outputs.some((o) => o.failure) && "uncertain", note: t("records, safe on disk") },
    { name: t("Dead letters"), value: number(letters), tone: letters > 0 && "bad", note: t("records that an output refused") },
    { name: t("An outage could last"), value: lasts === null ? unknown : duration(lasts), tone: lasts !== null && lasts < 86_400 && "bad",
      note: daily === null ? t("too few readings to tell") : t("readings add about {0} a day", bytes(daily)) + (ropeLasts !== null ? t("; a running rope: {0}", duration(ropeLasts)) : p.streams.length ? t("; ropes are not counted") : "") },
  ]);
}

/** @param {Pipeline} p */
function outputs(p) {
  return card(t("Outputs"), table(p.outputs, [
    [t("Output"), (o) => h("b", {}, o.name)],
    [t("State"), (o) => (o.removed ? state("", t("Removed")) : o.failure ? state("bad", t("Failing")) : state("good", t("Delivering")))],
    [t("Delivered"), (o) => number(o.delivered), "number"],
    [t("Backlog"), (o) => number(o.backlog), "number"],
    [t("Dead letters"), (o) => number(refused(o)), "number"],
    p.outputs.some((o) => o.removed || o.failure) && [t("Note"), (o) => (o.removed ? t("Its backlog is kept until it is taken over or discarded.") : o.failure), "words"],
  ], t("The pipeline has no output. The store keeps everything.")));
}

/** @param {Pipeline} p */
function plugins(p) {
  return card(t("Plugins"), table(p.plugins, [
    [t("Plugin"), (one) => [h("b", {}, one.type), " ", h("small", {}, wordFor(kinds, one.kind), one.instance && one.instance !== one.type && " · " + one.instance)]],
    [t("State"), (one) => (one.crash_loop ? state("bad", t("Plugin crashing")) : one.running ? state("good", t("Running")) : state("bad", t("Down")))],
    [t("Restarts"), (one) => number(one.restarts), "number"],
    p.plugins.some((one) => one.last_error) && [t("Last error"), (one) => one.last_error, "words"],
  ]));
}

/** @param {Pipeline} p */
function inputs(p) {
  const failing = p.streams.filter((s) => s.failure);
  return card(t("Inputs"), p.inputs.length > 0 && table(p.inputs, [
    [t("Input"), (i) => h("b", {}, i.name)],
    [t("Devices"), (i) => number(i.devices), "number"],
    [t("Points"), (i) => number(i.points.length), "number"],
    [t("Interval"), (i) => duration(i.interval_seconds), "number"],
  ]), h("footer", "soft", t("Streams: {0}. Links busy at once: up to {1}.", p.streams.length, p.concurrency),
    failing.map((s) => h("p", {}, state("bad", s.input), " ", s.failure))));
}

/** @param {Pipeline} p */
function disk(p) {
  const share = (/** @type {string} */ name, /** @type {Usage} */ u) => [h("span", {}, name), meter(Math.min(1, u.bytes / Math.max(1, u.limit_bytes))), h("span", "number", t("{0} of {1}", bytes(u.bytes), bytes(u.limit_bytes)))];
  return card(t("Disk"),
    h("div", "pad ranks", share(t("Readings"), p.disk.readings), (p.streams.length > 0 || p.disk.streams.bytes > 0) && share(t("Streams"), p.disk.streams),
      p.store.history ? share(t("Ledger, summaries and events"), { bytes: p.store.history.bytes, limit_bytes: p.store.history.share_bytes }) : false),
    h("footer", "soft", t("The whole store takes {0}. Free on its disk: {1}.", bytes(p.store_bytes), p.store.free_bytes < 0 ? unknown : bytes(p.store.free_bytes))));
}

/** @param {Pipeline} p */
function losses(p) {
  return p.store.losses.length > 0 && card(t("Losses and repairs"), table(p.store.losses.toReversed(), [
    [t("Time"), (l) => when(l.time)], [t("File"), (l) => l.file], [t("Records lost"), (l) => number(l.records), "number"], [t("Reason"), (l) => l.reason, "words"],
  ]));
}
