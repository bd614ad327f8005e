import { encode, isLoss, patience, Refusal } from "./agent.js";
import { h, show } from "./dom.js";
import { t } from "./words.js";

/** @param {string} path @param {import("./agent.js").Query} [query] */
export const link = (path, query = {}) => "#/" + path + encode(query);

/** One visit to a page. All that it starts ends with it. */
export class Page {
  #visit = new AbortController();
  /** @type {Map<unknown, string>} */
  #failures = new Map();
  #failuresBox = h("div", "stack on-screen");
  /** @type {((p: Pipeline) => void)[]} */
  #watchers = [];

  /** @param {HTMLElement} root @param {Pipeline} pipeline */
  constructor(root, pipeline) {
    const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
    this.root = root;
    this.path = path;
    this.params = new URLSearchParams(query);
    this.pipeline = pipeline;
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

  /** Runs work, and shows its failure until work with the same key succeeds.
   * @param {unknown} key @param {() => Promise<unknown>} work */
  async attempt(key, work) {
    try {
      await work();
      this.#failures.delete(key);
    } catch (error) {
      if (error instanceof Refusal) this.#failures.set(key, error.message);
      else if (!isLoss(error)) reportError(error);
      else if (typeof key === "string" && !this.signal.aborted) this.#failures.set(key, t("The agent did not answer."));
    }
    this.#showFailures();
    // The button of an action can be far below the place where its failure is shown.
    if (typeof key === "string" && this.#failures.has(key)) this.#failuresBox.scrollIntoView({ block: "center" });
  }

  #showFailures() {
    show(this.#failuresBox, [...new Set(this.#failures.values())].map((text) => h("p", "note bad", text)));
  }

  /** Runs work now and then again, less often if it is slow, and not while nobody looks.
   * It returns a function that gives up the work in progress and starts afresh.
   * @param {number} ms @param {(signal: AbortSignal) => Promise<unknown>} work */
  every(ms, work) {
    let turn = new AbortController();
    const restart = async () => {
      turn.abort();
      const { signal } = (turn = new AbortController());
      for (let first = true; !signal.aborted && !this.signal.aborted; first = false) {
        const began = performance.now();
        // The heartbeat waits for no other question, so it cannot tell that this one is held up.
        const slow = ms === Infinity ? undefined : setTimeout(() => {
          this.#failures.set(work, t("The agent is slow to answer, so this page is not up to date."));
          this.#showFailures();
        }, patience);
        if (first || !document.hidden) await this.attempt(work, () => work(signal));
        clearTimeout(slow);
        if (ms === Infinity) return;
        await new Promise((resume) => setTimeout(resume, Math.max(ms, Math.min(30_000, 5 * (performance.now() - began)))));
      }
    };
    this.signal.addEventListener("abort", () => turn.abort());
    queueMicrotask(restart);
    return () => void restart();
  }
}
