// The rope as it runs, and the list of past runs.
import { follow, get, post } from "../lib/agent.js";
import { channelCharts, curveLegend, placeOf } from "../lib/curves.js";
import { h, show } from "../lib/dom.js";
import { worstCard } from "../lib/flaws.js";
import { dateTime, metres, unknown, when } from "../lib/format.js";
import { link } from "../lib/page.js";
import { button, cardHead, empty, pager, select, state, table } from "../lib/parts.js";
import { flawCount, isHalted, isLooking, runFigures, wholeOf } from "../lib/runs.js";
import { doubtStates, uninspectedCard, verdictNote, verdictState } from "../lib/verdict.js";
import { t } from "../lib/words.js";

/** @typedef {import("../lib/page.js").Page} Page */

const pageSize = 10;
const maxStretches = 5;
/** How much rope the live curve shows, in buckets, and in the axis's unit. */
const [mostBuckets, windowLength] = [4000, 10_000];

/** @param {StreamStatus | undefined} s */
function streamState(s) {
  if (s?.failure) return state("bad", t("Failing"), s.failure);
  if (!s?.run) return state("", t("Idle"));
  return s.halted ? state("uncertain", t("Halted")) : state("good", t("Running"));
}

/** @param {Page} page @param {string} input */
const statusOf = (page, input) => page.pipeline.streams.find((s) => s.input === input);

/** Follows a stream's latest run: closely while it is open or being searched, and otherwise seldom.
 * The stream's state comes with the heartbeat, which can be far ahead of the run's figures.
 * So forget is called as soon as another run has begun, and take never gets any but that one.
 * @param {Page} page @param {string} input
 * @param {{take: (run: Run | undefined, signal: AbortSignal) => unknown, forget: () => void}} view */
function followLatest(page, input, { take, forget }) {
  /** @type {Run | undefined} */
  let shown;
  let status = statusOf(page, input);
  /** How many runs there were when the shown one had ended, and was the latest. @type {number | undefined} */
  let knownTotal;
  let turn = 0;
  const refresh = page.every(500, async (signal) => {
    turn++;
    /** @type {Runs} */
    const { total } = await get("stream/runs", { input, limit: 0 }, signal);
    const due = turn % (shown?.analyzed ? 40 : 4) === 0;
    if (total === knownTotal && !due) return;
    knownTotal = undefined;
    let id = status?.run;
    if (!id || id !== shown?.run) {
      /** @type {{runs: string[]}} */
      const { runs } = await get("stream/run-ids", { input }, signal);
      // The store learns of a run a moment after it has begun.
      if (id && !runs.includes(id)) return;
      id ||= runs[0];
    }
    const run = id ? /** @type {Run} */ (await get("stream/run", { input, run: id }, signal)) : undefined;
    if (id !== shown?.run) forget();
    shown = run;
    await take(run, signal);
    if (!run || run.ended) knownTotal = total;
  });
  page.watch(() => {
    const last = status;
    status = statusOf(page, input);
    if (status?.run === last?.run && status?.halted === last?.halted) return;
    if (status?.run && status.run !== shown?.run) forget();
    knownTotal = undefined;
    refresh();
  });
}

/** @param {string} name */
const numberField = (name) => h("input", { type: "number", step: "any", placeholder: name, "aria-label": name });

/** The fields and buttons that start and stop a run. @param {Page} page @param {string} input */
function controls(page, input) {
  const fields = { length_mm: numberField(t("Length, mm")), start_mm: numberField(t("Start at, mm")), spacing_mm: numberField(t("Spacing, mm")) };
  const start = () => page.attempt("command", async () => {
    if (!Object.values(fields).every((field) => field.reportValidity())) return;
    const given = Object.entries(fields).filter(([, field]) => field.value).map(([name, field]) => [name, field.valueAsNumber]);
    await post("stream/start", { input, ...Object.fromEntries(given) });
  });
  const stop = () => page.attempt("command", () => post("stream/stop", { input }));
  const buttons = h("div", "row");
  page.watch(() => {
    const s = statusOf(page, input);
    show(buttons,
      button(s?.halted ? t("Start a new run") : t("Start"), start, { id: "start", class: s?.run ? undefined : "primary", disabled: !!s?.run && !s.halted }),
      button(t("Stop"), stop, { id: "stop", disabled: !s?.run }));
  });
  return h("div", "row", Object.values(fields), buttons);
}

/** @param {Page} page */
export function ropePage(page) {
  const { streams } = page.pipeline;
  const input = page.get("input") || streams[0]?.input;
  const past = h("section", "card");
  let offset = 0;
  const list = page.every(15_000, async (signal) => {
    /** @type {Runs} */
    const { total, runs } = await get("stream/runs", { input, offset, limit: pageSize }, signal);
    show(past, cardHead(t("Runs"), pager(offset, pageSize, total, (to) => {
      offset = to;
      list();
    })), runsTable(page, runs));
  });
  if (!input || !statusOf(page, input)) return page.root.append(h("h1", {}, t("Rope")), h("p", "note good", t("The pipeline has no rope input.")), past);

  const [title, failure, summary] = [h("div", "row"), h("div"), h("div", "stack")];
  const worst = worstCard(page.signal);
  const live = liveCurves(page, input);
  page.root.append(h("div", "row apart", title, controls(page, input)), failure, summary,
    h("section", "card", cardHead(live.title, curveLegend()), live.box), worst.card, past);
  page.watch(() => {
    const s = statusOf(page, input);
    show(title, h("h1", {}, input), streamState(s),
      streams.length > 1 && select(t("Rope"), streams.map((one) => [one.input, one.input]), input, (other) => location.assign(link("rope", { input: other }))));
    show(failure, s?.failure && h("p", "note bad", s.failure));
  });
  let listedStage = "";
  followLatest(page, input, {
    forget() {
      show(summary, h("p", "soft", t("Waiting for the run's figures…")));
      worst.clear();
      live.mark(undefined);
    },
    async take(run, signal) {
      worst.card.hidden = !run;
      if (!run) return show(summary);
      const halted = isHalted(page, run);
      live.mark(run);
      show(summary,
        h("p", {}, h("a", { href: link("run", { input, run: run.run }) }, t("Run of {0}", dateTime(run.started)))),
        verdictNote(run, halted), runFigures(run, isLooking(page, input)), uninspectedCard(run, maxStretches));
      const stage = [run.run, run.ended, run.analyzed, run.complete, halted].join();
      if (stage !== listedStage) list();
      listedStage = stage;
      await worst.set(run, signal, isLooking(page, input));
    },
  });
}

/** @param {RunEntry} run */
function inspectedText(run) {
  if (run.inspected_mm === undefined) return unknown;
  return run.expected_length_mm ? t("{0} of {1}", metres(run.inspected_mm), metres(run.expected_length_mm)) : metres(run.inspected_mm);
}

/** @param {Page} page @param {RunEntry[]} runs */
function runsTable(page, runs) {
  return table(runs, [
    [t("Verdict"), verdictState],
    [t("Started"), (r) => h("a", { href: link("run", { input: r.input, run: r.run }) }, dateTime(r.started))],
    runs.some((r) => r.tags.rope) && [t("Rope"), (r) => r.tags.rope],
    [t("Flaws"), (r) => (r.ended ? flawCount(r, r.flaws) : unknown), "number"],
    [t("Inspected"), inspectedText, "number"],
    [t("Doubts"), (r) => [...doubtStates(r, isHalted(page, r)), !r.complete && r.reason && h("p", {}, h("small", {}, t("Why the run ended: {0}.", r.reason)))], "words"],
    ["", (r) => r.ended && h("a", { href: link("inspection", { input: r.input, run: r.run }) }, t("Inspection report")), "number"],
  ], t("No run is stored yet."));
}

/** A card for the first page, with all of the latest run so far. @param {Page} page @param {string} input */
export function ropeGlance(page, input) {
  const [head, box, foot] = [h("div", "row"), h("div"), h("footer", { hidden: true })];
  /** @type {{charts: ReturnType<typeof channelCharts>, end: AbortController} | undefined} */
  let shown;
  page.signal.addEventListener("abort", () => shown?.end.abort());
  page.watch(() => show(head, streamState(statusOf(page, input))));
  const forget = () => {
    shown?.end.abort();
    shown = undefined;
    foot.hidden = true;
    box.replaceChildren(empty(t("Waiting for the run's figures…")));
  };
  const take = async (/** @type {Run | undefined} */ run, /** @type {AbortSignal} */ signal) => {
    if (!run) return show(box, empty(t("No run is stored yet.")));
    /** @type {Curve} */
    const curve = await get("stream/curve", { input, run: run.run, end_sample: run.extent, points: 300 }, signal);
    if (!shown) {
      const end = new AbortController();
      shown = { end, charts: channelCharts(end.signal, { ...run.axis, channels: run.axis.channels.slice(0, 1) }, { height: 130 }) };
      box.replaceChildren(...shown.charts.figures);
    }
    shown.charts.draw(wholeOf(run), { axis: run.axis, curve }, run);
    const severe = run.flaws.filter((f) => f.grade === "severe").length;
    const counting = !run.ended && isLooking(page, input);
    foot.hidden = false;
    show(foot, h("div", "row",
      run.ended && verdictState(run),
      h("a", { href: link("run", { input, run: run.run }) }, when(run.started)),
      h("b", {}, t("Flaws: {0}", flawCount(run, run.flaws.length, counting))), counting && h("small", {}, t("so far")),
      severe > 0 && state("bad", t("Severe: {0}", severe)), run.ended && doubtStates(run)));
  };
  followLatest(page, input, { take, forget });
  return h("section", "card glance", cardHead(h("a", { href: link("rope", { input }) }, input), head), box, foot);
}

/** Draws what the sensor sends, at most once for each frame of the screen.
 * @param {Page} page @param {string} input */
function liveCurves(page, input) {
  const title = h("span", {}, t("Live"));
  const box = h("div", { "data-live": true }, empty(t("No run since the agent started.")));
  /** @type {{axis: Axis, curve: Curve, charts: ReturnType<typeof channelCharts>} | undefined} */
  let shown;
  /** @type {Run | undefined} */
  let stored;
  let [due, open, drawn, ending] = [false, false, 0, new AbortController()];
  page.signal.addEventListener("abort", () => ending.abort());

  const draw = () => {
    due = false;
    if (!shown || page.signal.aborted) return;
    const { axis, curve, charts } = shown;
    const [first, head] = [curve.first_sample[0] ?? 0, curve.end_sample.at(-1) ?? 0];
    const span = Math.min(windowLength / Math.abs(axis.step), curve.stored.length < mostBuckets / 2 ? Infinity : head - first);
    const [a, b] = [Math.max(0, head - span), Math.max(head, span)].map((sample) => placeOf(axis, sample));
    // The store learns of a run a moment after the curve does, and until then its findings are the last run's.
    const own = stored && !(open && stored.ended) ? stored : { flaws: [], rough: [], unsearched: [], uninspected: [] };
    const holes = curve.stored.flatMap((n, i) => (n ? [] : [{ first_sample: curve.first_sample[i], samples: curve.end_sample[i] - curve.first_sample[i], reason: "" }]));
    charts.draw(a < b ? [a, b] : [b, a], shown, { ...own, axis, holes });
    box.dataset.live = String(++drawn);
  };
  const redraw = () => {
    if (!due) requestAnimationFrame(draw);
    due = true;
  };
  const take = (/** @type {LiveLine} */ line) => {
    if (line.axis) {
      ending.abort();
      ending = new AbortController();
      const { axis } = line;
      const lists = () => axis.channels.map(() => []);
      shown = { axis, curve: { first_sample: [], end_sample: [], stored: [], min: lists(), max: lists() }, charts: channelCharts(ending.signal, axis, { height: 190, steady: true }) };
      box.replaceChildren(...shown.charts.figures);
    }
    if (open !== line.open) redraw(); // the findings of a run that has ended are drawn only once it is closed
    open = line.open;
    show(title, shown && !open ? t("The end of the last run") : t("Live"));
    if (shown && line.stored.length) {
      append(shown.curve, line);
      redraw();
    }
  };
  (async () => {
    // A browser allows a site few connections, so a hidden tab gives its own up.
    while (!page.signal.aborted) {
      const watching = new AbortController();
      const stop = () => watching.abort();
      document.addEventListener("visibilitychange", stop, { signal: watching.signal });
      page.signal.addEventListener("abort", stop, { signal: watching.signal });
      if (!document.hidden) await page.attempt(box, () => follow("stream/live", { input }, watching.signal, take));
      stop();
      await new Promise((resume) => setTimeout(resume, 1000));
    }
  })();
  return {
    title,
    box,
    /** @param {Run | undefined} run */
    mark(run) {
      stored = run;
      if (!open) redraw();
    },
  };
}

/** @param {Curve} curve @param {Curve} more */
function append(curve, more) {
  const extend = (/** @type {Values} */ list, /** @type {Values} */ values) => {
    list.push(...values);
    list.splice(0, list.length - mostBuckets);
  };
  for (const name of /** @type {const} */ (["first_sample", "end_sample", "stored"])) extend(curve[name], more[name]);
  for (const name of /** @type {const} */ (["min", "max"])) curve[name].forEach((list, channel) => extend(list, more[name][channel]));
}
