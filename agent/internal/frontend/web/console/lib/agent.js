// Requests to the agent. The token goes in a header and never in a cookie, so no other page can use it.
import { t } from "./words.js";

/** @typedef {Record<string, string | number | string[] | null | undefined>} Query */

/** In milliseconds, how long an answer may take before the console says that it is out of date. */
export const patience = 6000;
/** In milliseconds, after how long an answer that goes on is taken to be lost. */
const maxSilence = 8000;

/** The agent answered, and said no. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message
   * @param {string} [doubt] what speaks against a correction that can be forced */
  constructor(status, message, doubt) {
    super(message);
    this.status = status;
    this.doubt = doubt;
  }
}

/** @param {Query} query */
export function encode(query) {
  const pairs = Object.entries(query).flatMap(([name, v]) => [v ?? []].flat().filter((one) => one !== "").map((one) => [name, String(one)]));
  return pairs.length ? "?" + new URLSearchParams(pairs) : "";
}

/** @param {string} route @param {RequestInit} init */
async function call(route, init) {
  const token = localStorage.getItem("token");
  const response = await fetch("api/v1/" + route, { ...init, headers: { ...init.headers, ...(token && { Authorization: "Bearer " + token }) } });
  if (response.ok) return response;
  const said = await response.json().catch(() => ({}));
  throw new Refusal(response.status, said.error ?? `HTTP ${response.status}`, said.doubt);
}

/** @template T @param {string} route @param {Query} query @param {AbortSignal} signal @returns {Promise<T>} */
export async function get(route, query, signal) {
  return (await call(route + encode(query), { signal })).json();
}

/** @template T @param {string} route @param {object} body @returns {Promise<T>} */
export async function post(route, body) {
  try {
    const response = await call(route, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
    return await response.json();
  } catch (error) {
    if (!(error instanceof Refusal) || error.status !== 401) throw error;
    throw new Refusal(401, t("Sign in to do that. Run “rollcall status” on the agent's machine, and open the link that it prints."));
  }
}

/** @param {string} route @param {Query} query @param {string} name */
export async function download(route, query, name) {
  const href = URL.createObjectURL(await (await call(route + encode(query), {})).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Takes each line of an answer that goes on, until it ends or falls silent.
 * @template T @param {string} route @param {Query} query @param {AbortSignal} signal @param {(line: T) => void} take */
export async function follow(route, query, signal, take) {
  const unanswered = new AbortController();
  const waiting = setTimeout(() => unanswered.abort(), maxSilence);
  const response = await call(route + encode(query), { signal: AbortSignal.any([signal, unanswered.signal]) }).finally(() => clearTimeout(waiting));
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; reader; ) {
    const silence = setTimeout(() => reader.cancel().catch(() => {}), maxSilence);
    const { value, done } = await reader.read().finally(() => clearTimeout(silence));
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) take(JSON.parse(line));
  }
}

/** Whether a failure is only that the agent cannot be reached, or that the request was given up.
 * @param {unknown} error */
export function isLoss(error) {
  return error instanceof DOMException || (error instanceof TypeError && /fetch|network|load failed|input stream/i.test(error.message));
}
