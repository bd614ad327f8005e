// The frame around the pages: signing in, navigation, and whether the agent still answers.
import { get, isLoss, patience, Refusal } from "./lib/agent.js";
import { h, show } from "./lib/dom.js";
import { useZone, when } from "./lib/format.js";
import { link, Page } from "./lib/page.js";
import { fleetNotices } from "./lib/fleet.js";
import { button, empty, state } from "./lib/parts.js";
import { language, switchLanguage, t } from "./lib/words.js";
import { alertsPage } from "./pages/alerts.js";
import { devicePage } from "./pages/device.js";
import { inspectionPage } from "./pages/inspection.js";
import { pipelinePage } from "./pages/pipeline.js";
import { reportsPage } from "./pages/reports.js";
import { rollCallPage } from "./pages/roll-call.js";
import { ropePage } from "./pages/rope.js";
import { runPage } from "./pages/run.js";

const heartbeat = 1000;
const membersEvery = 2000;

/** @type {Map<string, [open: (page: Page) => void, tab: string]>} */
const pages = new Map([
  ["", [rollCallPage, ""]], ["device", [devicePage, ""]],
  ["rope", [ropePage, "rope"]], ["run", [runPage, "rope"]], ["inspection", [inspectionPage, "rope"]],
  ["reports", [reportsPage, "reports"]], ["alerts", [alertsPage, "alerts"]], ["pipeline", [pipelinePage, "pipeline"]],
]);
const tabs = new Map([["", t("Roll call")], ["rope", t("Rope")], ["reports", t("Reports")], ["alerts", t("Alerts")], ["pipeline", t("Pipeline")]]);

const [bar, notices, root, foot] = ["bar", "notices", "page", "foot"].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));

/** This member's own. @type {Pipeline | undefined} */
let own;
/** With the other members', once they have answered. @type {Pipeline | undefined} */
let pipeline;
/** @type {Page | undefined} */
let page;
/** @type {Pick<Pipeline, "fleet" | "alerts"> | undefined} */
let members;
let askingMembers = false;
/** Whether the browser came with a token that the agent does not know, though it lets anyone read. */
let staleToken = false;
let mayAct = false;

function drawFrame(lost = false, refusal = "") {
  const p = pipeline;
  const tab = pages.get(page?.path ?? "")?.[1];
  const firing = p?.alerts.reduce((sum, a) => sum + (a.members ?? 1), 0);
  document.title = [lost && t("No contact"), p && (page?.title || tabs.get(tab ?? "")), p?.site, "Rollcall"].filter(Boolean).join(" · ");
  document.body.classList.toggle("lost", lost);
  show(bar,
    h("a", { class: "brand", href: link("") }, h("img", { src: "icon.svg", alt: "" }), "Rollcall", h("span", {}, p?.site, p?.fleet && ` · ${p.fleet.member}`)),
    h("nav", {}, p && [...tabs].map(([path, name]) =>
      h("a", { href: link(path), "aria-current": path === tab && "page" }, name, path === "alerts" && !!firing && h("b", {}, firing)))),
    h("div", "corner", p && !lost && h("time", {}, when(p.time)),
      button(language === "zh" ? "English" : "中文", switchLanguage, { id: "language" }),
      p && localStorage.getItem("token") && button(t("Sign out"), () => signIn(null))));
  show(notices,
    lost && h("p", "lost", p ? t("No contact with the agent since {0}. What you see is out of date. Trying again…", when(p.time)) : t("The agent did not answer."), " ", refusal),
    p && staleToken && h("p", {}, state("uncertain", t("Not signed in")), " ", t("The agent does not accept this browser's sign-in link. Open the one that “rollcall status” prints.")),
    p?.store.failure && h("p", {}, state("bad", t("The store cannot be written")), " ", p.store.failure),
    p?.clock_doubt && h("p", {}, state("uncertain", t("The clock is suspect")), " ", p.clock_doubt),
    p?.slow_stages?.map(slowNotice),
    !lost && p?.fleet && fleetNotices(p.fleet));
}

/** @param {NonNullable<Pipeline["slow_stages"]>[number]} slow */
function slowNotice({ stage, name = "", reason }) {
  const title = {
    input: t("The input {0} cannot keep up", name),
    processor: t("The processor {0} cannot keep up", name),
    store: t("The store cannot keep up"),
    output: t("The output {0} cannot keep up", name),
    summaries: t("The summaries cannot keep up"),
  }[stage];
  return h("p", {}, state("uncertain", title), " ", reason);
}

/** @param {string | null} token */
function signIn(token) {
  if (token === null) localStorage.removeItem("token");
  else localStorage.setItem("token", token);
  location.reload();
}

/** Keeps the token of a sign-in link, and takes it out of the address bar. It reports whether there was one. */
function takeTokenFromLink() {
  if (!location.hash.startsWith("#token=")) return false;
  const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? "";
  history.replaceState(null, "", link(""));
  // A browser refuses to send a header with other characters, and the console would then not even read.
  localStorage.setItem("token", token.replace(/[^!-~]/g, "?"));
  return true;
}

function askForToken() {
  const field = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "current-password" });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    signIn(field.value.trim());
  };
  page?.leave();
  page = pipeline = own = undefined;
  drawFrame();
  root.replaceChildren(h("form", { class: "card stack sign-in", onsubmit },
    h("h1", {}, t("Sign in")),
    localStorage.getItem("token") && h("p", "note bad", t("The agent does not accept that token.")),
    h("label", {}, t("The token in the agent's settings"), field),
    h("button", "primary", t("Sign in"))));
  field.focus();
}

function openPage() {
  if (!pipeline) return;
  page?.leave();
  page = new Page(root, pipeline, mayAct);
  const open = pages.get(page.path)?.[0];
  if (open) open(page);
  else root.append(empty(t("There is no such page.")));
  scrollTo(0, 0);
  drawFrame(document.body.classList.contains("lost"));
}

function tell() {
  if (!own) return;
  pipeline = { ...own, ...(own.in_fleet && members) };
  show(foot, t("Times are in {0}.", useZone(pipeline)));
  if (page) page.tell(pipeline);
  else openPage();
  drawFrame();
}

/** The heartbeat does not wait for this, since a member can be slow to fail. */
async function askMembers() {
  if (askingMembers) return;
  askingMembers = true;
  const began = performance.now();
  try {
    members = await get("members", {}, AbortSignal.timeout(5 * patience));
  } catch (error) {
    members = undefined;
    if (!(error instanceof Refusal || isLoss(error))) reportError(error);
  }
  setTimeout(() => (askingMembers = false), Math.max(membersEvery, 2 * (performance.now() - began)));
  if (!document.body.classList.contains("lost")) tell();
}

async function listen() {
  const began = performance.now();
  try {
    const signal = AbortSignal.timeout(patience);
    if (!pipeline) {
      /** @type {{granted: boolean, may_act: boolean}} */
      const access = await get("access", {}, signal);
      if (!access.granted) return askForToken();
      mayAct = access.may_act;
      staleToken = !mayAct && localStorage.getItem("token") !== null;
      if (staleToken) localStorage.removeItem("token");
    }
    own = /** @type {Pipeline} */ (await get("pipeline", {}, signal));
    if (own.in_fleet) askMembers();
    if (document.body.classList.contains("lost")) page?.resume();
    tell();
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) return askForToken();
    if (!(error instanceof Refusal || isLoss(error))) reportError(error);
    drawFrame(true, error instanceof Refusal ? error.message : "");
  }
  setTimeout(listen, Math.max(heartbeat, Math.min(patience, 20 * (performance.now() - began))));
}

document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
addEventListener("hashchange", () => (takeTokenFromLink() ? location.reload() : openPage()));
takeTokenFromLink();
drawFrame();
listen();
