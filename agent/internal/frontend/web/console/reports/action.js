// The form with which a correction is recorded or undone.
import { isLoss, post, Refusal } from "../lib/agent.js";
import { h } from "../lib/dom.js";
import { button } from "../lib/parts.js";
import { t } from "../lib/words.js";

/** `done` says what was recorded, and makes the report again.
 * @typedef {{mayAct: boolean, done: (text: string) => void}} Actor */

/** @param {string} label @param {string} name @param {import("../lib/dom.js").Attributes} [attributes] */
export function requiredField(label, name, attributes) {
  return h("label", {}, label, h("input", { name, required: true, pattern: ".*\\S.*", autocomplete: "off", ...attributes }));
}

/** Asks for the reason and the user's name beside its own fields, and posts them all. What was typed outlasts a refusal.
 * @param {object} action
 * @param {string} action.route
 * @param {string} action.explanation
 * @param {HTMLElement[]} action.fields
 * @param {string} action.submit the button's text
 * @param {(typed: Record<string, string>) => object} action.request
 * @param {(receipt: Receipt) => void} action.done
 * @param {() => void} action.cancel */
export function actionForm({ route, explanation, fields, submit, request, done, cancel }) {
  const failure = h("p", { class: "note bad", role: "alert", hidden: true });
  const force = button(t("Record it all the same"), () => send({ force: true }), { hidden: true });
  const reason = requiredField(t("Reason"), "reason");
  reason.classList.add("grow");
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    send({});
  };
  // Only what the agent has just doubted can be forced.
  const oninput = () => (force.hidden = true);
  const form = h("form", { class: "stack action", onsubmit, oninput },
    h("p", {}, explanation),
    fields.length > 0 && h("div", "row fields", fields),
    h("div", "row fields", reason, requiredField(t("Your name"), "by", { value: localStorage.getItem("name") ?? "", size: 14 }),
      h("button", "primary", submit), button(t("Cancel"), cancel)),
    failure, force);
  form.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.isComposing) cancel();
  });
  let sending = false;

  /** @param {{force?: boolean}} options */
  async function send(options) {
    if (sending) return;
    sending = true;
    form.ariaBusy = "true";
    failure.hidden = true;
    force.hidden = true;
    const typed = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));
    localStorage.setItem("name", typed.by);
    try {
      done(await post(route, { ...request(typed), ...options }));
    } catch (error) {
      if (!(error instanceof Refusal || isLoss(error))) throw error;
      const refusal = error instanceof Refusal ? error : undefined;
      failure.textContent = refusal?.doubt ?? refusal?.message ?? t("The agent did not answer. Press Show to see whether this was recorded.");
      failure.hidden = false;
      force.hidden = !refusal?.doubt;
    } finally {
      sending = false;
      form.ariaBusy = null;
    }
  }

  return form;
}

/** Buttons that each open a form below them, one at a time.
 * @param {[text: string, makeForm: (close: () => void) => HTMLElement][]} actions */
export function actionButtons(actions) {
  const place = h("div");
  const buttons = actions.map(([text, makeForm]) => {
    const opener = button(text, () => (opener.ariaExpanded === "true" ? close() : open()), { "aria-expanded": "false" });
    function close() {
      place.replaceChildren();
      opener.ariaExpanded = "false";
      opener.focus();
    }
    function open() {
      for (const other of buttons) other.ariaExpanded = String(other === opener);
      place.replaceChildren(makeForm(close));
      place.querySelector("input")?.focus();
    }
    return opener;
  });
  return h("div", "actions on-screen", h("div", "row", buttons), place);
}

/** @param {string[]} commands */
export const commandList = (commands) => commands.map((command) => h("pre", "command", command));

export const signInHint = () => t("To do this here, open the link that “rollcall status” prints on the agent's machine. Or run a command there.");
