// The rope as it runs, and the list of past runs.
import { follow, get, post } from "../lib/agent.js";
import { channelCharts, curveLegend, placeOf } from "../lib/curves.js";
import { h, show } from "../lib/dom.js";
import { dateTime, metres, percent, unknown, when } from "../lib/format.js";
import { link } from "../lib/page.js";
import { button, cardHead, empty, pager, select, state, table } from "../lib/parts.js";
import { doubtsNote, doubtStates, flawCount, isLooking, runFigures, wholeOf, worstCard } from "../lib/runs.js";
import { t } from "../lib/words.js";

/** @typedef {import("../lib/page.js").Page} Page */

const pageSize = 10;
/** How much rope the live curve shows, in buckets, and in the axis's unit. */
const [mostBuckets, windowLength] = [4000, 10_000];

/** @param {StreamStatus | undefined} s */
const streamState = (s) => (s?.failure ? state("bad", t("Failing"), s.failure) : s?.run ? state("good", t("Running")) : state("", t("Idle")));

/** @param {Page} page @param {string} input */
const statusOf = (page, input) => page.pipeline.streams.find((s) => s.input === input);

/** Follows a stream's latest run: closely while it is open or being searched, and otherwise not at all.
 * @param {Page} page @param {string} input @param {(run: Run | undefined, signal: AbortSignal) => unknown} take */
function followLatest(page, input, take) {
  /** @type {Run | undefined} */
  let run;
  let [known, turn] = [-1, 0];
  return page.every(500, async (signal) => {
    /** @type {Runs} */
    const { total } = await get("stream/runs", { input, limit: 0 }, signal);
    if (total === known && (!run || (run.ended && (run.analyzed || ++turn % 4)))) return;
    const id = total === known ? run?.run : (await /** @type {Promise<Runs>} */ (get("stream/runs", { input, limit: 1 }, signal))).runs[0]?.run;
    const next = id ? /** @type {Run} */ (await get("stream/run", { input, run: id }, signal)) : undefined;
    await take(next, signal);
    [run, known] = [next, total];
  });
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
    })), runsTable(runs));
  });
  if (!input || !statusOf(page, input)) return page.root.append(h("h1", {}, t("Rope")), h("p", "note good", t("The pipeline has no rope input.")), past);

  const [title, summary, buttons] = [h("div", "row"), h("div", "stack"), h("div", "row")];
  const worst = worstCard(page.signal);
  const live = liveCurves(page, input);
  const start = h("input", { type: "number", step: "any", placeholder: t("Start at, mm"), "aria-label": t("Start at, mm") });
  const direction = h("input", { type: "number", step: "any", placeholder: t("Spacing, mm"), "aria-label": t("Spacing, mm") });
  const command = (/** @type {string} */ name, body = {}) => page.attempt("command", async () => {
    if (name === "stop" || (start.reportValidity() && direction.reportValidity())) await post("stream/" + name, { input, ...body });
  });
  const given = (/** @type {HTMLInputElement} */ field) => (field.value ? field.valueAsNumber : undefined);
  page.root.append(h("div", "row apart", title, h("div", "row", start, direction, buttons)), summary,
    h("section", "card", cardHead(live.title, curveLegend()), live.box), worst.card, past);
  const failure = h("div");
  summary.before(failure);
  page.watch(() => {
    const s = statusOf(page, input);
    show(title, h("h1", {}, input), streamState(s),
      streams.length > 1 && select(t("Rope"), streams.map((one) => [one.input, one.input]), input, (other) => location.assign(link("rope", { input: other }))));
    show(failure, s?.failure && h("p", "note bad", s.failure));
    show(buttons,
      button(t("Start"), () => command("start", { start_mm: given(start), spacing_mm: given(direction) }), { id: "start", class: "primary", disabled: !!s?.run }),
      button(t("Stop"), () => command("stop"), { id: "stop", disabled: !s?.run }));
  });
  let stage = "";
  followLatest(page, input, async (run, signal) => {
    worst.card.hidden = !run;
    if (!run) return;
    live.mark(run);
    show(summary, h("p", {}, h("a", { href: link("run", { input, run: run.run }) }, t("Run of {0}", dateTime(run.started)))), runFigures(run, isLooking(page, input)), doubtsNote(run));
    if (stage !== (stage = `${run.run} ${run.ended} ${run.analyzed}`)) list();
    await worst.set(run, signal, isLooking(page, input));
  });
}

/** @param {RunEntry[]} runs */
function runsTable(runs) {
  return table(runs, [
    [t("Started"), (r) => h("a", { href: link("run", { input: r.input, run: r.run }) }, dateTime(r.started))],
    [t("Stretch"), (r) => (r.ended ? t("{0} to {1}", metres(r.start_mm), metres(r.end_mm)) : unknown)],
    [t("Flaws"), (r) => (r.ended ? flawCount(r, r.flaws) : unknown), "number"],
    [t("Searched"), (r) => (r.coverage == null ? unknown : percent(r.coverage)), "number"],
    [t("Doubts"), doubtStates, "words"],
    ["", (r) => r.ended && h("a", { href: link("inspection", { input: r.input, run: r.run }) }, t("Inspection report")), "number"],
  ], t("No run is stored yet."));
}

/** A card for the first page, with all of the latest run so far. @param {Page} page @param {string} input */
export function ropeGlance(page, input) {
  const [head, box, foot] = [h("div", "row"), h("div"), h("footer", { hidden: true })];
  /** @type {{run: string, charts: ReturnType<typeof channelCharts>, end: AbortController} | undefined} */
  let shown;
  page.signal.addEventListener("abort", () => shown?.end.abort());
  page.watch(() => show(head, streamState(statusOf(page, input))));
  followLatest(page, input, async (run, signal) => {
    if (!run) return show(box, empty(t("No run is stored yet.")));
    /** @type {Curve} */
    const curve = await get("stream/curve", { input, run: run.run, end_sample: run.extent, points: 300 }, signal);
    if (shown?.run !== run.run) {
      shown?.end.abort();
      const end = new AbortController();
      shown = { run: run.run, end, charts: channelCharts(end.signal, { ...run.axis, channels: run.axis.channels.slice(0, 1) }, { height: 130 }) };
      box.replaceChildren(...shown.charts.figures);
    }
    shown.charts.draw(wholeOf(run), { axis: run.axis, curve }, run);
    const severe = run.flaws.filter((f) => f.grade === "severe").length;
    foot.hidden = false;
    show(foot, h("div", "row",
      h("a", { href: link("run", { input, run: run.run }) }, when(run.started)),
      h("b", {}, t("Flaws: {0}", flawCount(run, run.flaws.length, !run.ended && isLooking(page, input)))),
      severe > 0 && state("bad", t("Severe: {0}", severe)), run.ended && doubtStates(run)));
  });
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
    const own = stored && !(open && stored.ended) ? stored : { flaws: [], rough: [], unsearched: [] };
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
    /** @param {Run} run */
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
