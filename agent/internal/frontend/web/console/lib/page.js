import { encode, isLoss, patience, Refusal } from "./agent.js";
import { h, show } from "./dom.js";
import { t } from "./words.js";

/** @param {string} path @param {import("./agent.js").Query} [query] */
export const link = (path, query = {}) => "#/" + path + encode(query);

/** In milliseconds, how soon work that is done only once is tried again if the agent did not answer. */
const retryDelay = 1000;
const maxDelay = 30_000;

/** One visit to a page. All that it starts ends with it. */
export class Page {
  #visit = new AbortController();
  /** @type {Map<unknown, string>} */
  #failures = new Map();
  #failuresBox = h("div", "stack on-screen");
  /** @type {((p: Pipeline) => void)[]} */
  #watchers = [];
  /** What restarts each piece of work that has not finished. @type {Set<() => void>} */
  #unfinished = new Set();
  /** Takes the place of the tab's name in the window's title. */
  title = "";

  /** @param {HTMLElement} root @param {Pipeline} pipeline @param {boolean} mayAct whether the browser is signed in */
  constructor(root, pipeline, mayAct) {
    const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
    this.root = root;
    this.path = path;
    this.params = new URLSearchParams(query);
    this.pipeline = pipeline;
    this.mayAct = mayAct;
    this.signal = this.#visit.signal;
    root.replaceChildren(this.#failuresBox);
  }

  leave() {
    this.#visit.abort();
  }

  /** @param {string} name */
  get(name) {
    return this.params.get(name) ?? "";
  }

  /** Changes the address without a new visit, so that a view can be bookmarked. @param {Record<string, string | number>} changes */
  set(changes) {
    for (const [name, value] of Object.entries(changes)) {
      if (value === "") this.params.delete(name);
      else this.params.set(name, String(value));
    }
    history.replaceState(null, "", link(this.path, Object.fromEntries(this.params)));
  }

  /** Calls back now, and whenever the agent has told its state. @param {(p: Pipeline) => void} watcher */
  watch(watcher) {
    this.#watchers.push(watcher);
    watcher(this.pipeline);
  }

  /** @param {Pipeline} pipeline */
  tell(pipeline) {
    this.pipeline = pipeline;
    for (const watcher of this.#watchers) watcher(pipeline);
  }

  /** Starts all unfinished work afresh, since a request from before a loss of contact may never be answered. */
  resume() {
    for (const restart of this.#unfinished) restart();
  }

  /** Runs work, and shows its failure until work with the same key succeeds.
   * It returns false if the work failed for a reason that can pass.
   * @param {unknown} key @param {() => Promise<unknown>} work */
  async attempt(key, work) {
    let settled = true;
    try {
      await work();
      this.#failures.delete(key);
    } catch (error) {
      settled = error instanceof Refusal ? error.status < 500 : !isLoss(error);
      if (error instanceof Refusal) this.#failures.set(key, error.message);
      else if (!isLoss(error)) reportError(error);
      else if (typeof key === "string" && !this.signal.aborted) this.#failures.set(key, t("The agent did not answer."));
    }
    this.#showFailures();
    // The button of an action can be far below the place where its failure is shown.
    if (typeof key === "string" && this.#failures.has(key)) this.#failuresBox.scrollIntoView({ block: "center" });
    return settled;
  }

  #showFailures() {
    show(this.#failuresBox, [...new Set(this.#failures.values())].map((text) => h("p", "note bad", text)));
  }

  /** Runs work now and then again, less often if it is slow, and not while nobody looks.
   * With an interval of Infinity, it runs the work until the agent has answered it once.
   * It returns a function that gives up the work in progress and starts afresh.
   * @param {number} ms @param {(signal: AbortSignal) => Promise<unknown>} work */
  every(ms, work) {
    const once = ms === Infinity;
    let turn = new AbortController();
    const repeat = async (/** @type {AbortSignal} */ signal) => {
      for (let first = true; !signal.aborted && !this.signal.aborted; first = false) {
        const began = performance.now();
        // The heartbeat waits for no other question, so it cannot tell that this one is held up.
        const slow = once ? undefined : setTimeout(() => {
          if (signal.aborted) return;
          this.#failures.set(work, t("The agent is slow to answer, so this page is not up to date."));
          this.#showFailures();
        }, patience);
        const settled = (first || !document.hidden) && await this.attempt(work, () => work(signal));
        clearTimeout(slow);
        if (once && settled && !signal.aborted) {
          this.#unfinished.delete(restart);
          return;
        }
        const delay = Math.max(once ? retryDelay : ms, Math.min(maxDelay, 5 * (performance.now() - began)));
        await new Promise((wake) => setTimeout(wake, delay));
      }
    };
    const restart = () => {
      turn.abort();
      turn = new AbortController();
      this.#unfinished.add(restart);
      repeat(turn.signal);
    };
    this.signal.addEventListener("abort", () => turn.abort());
    queueMicrotask(restart);
    return restart;
  }
}
