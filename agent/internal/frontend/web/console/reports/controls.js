// The fields that choose a report.
import { h } from "../lib/dom.js";
import { button, valueOf } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { addDays, dateOf, firstDate } from "./calendar.js";

/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {(changes: Record<string, string>) => void} Change */

const periods = [
  ["15m", t("{0} min", 15)], ["hour", t("Hour")], ["shift", t("Shift")], ["day", t("Day")],
  ["week", t("Week")], ["month", t("Month")], ["year", t("Year")], ["tariff", t("Tariff")],
];
const splits = [["", t("none")], ["tariff", t("Tariff")], ["shift", t("Shift")], ["shift,tariff", t("Shift and tariff")]];

/** The periods that are asked for most, each with the rows that suit it. @param {Pipeline} pipeline */
function presets(pipeline) {
  const today = dateOf(Date.parse(pipeline.time), pipeline.day_start);
  const current = (/** @type {string} */ period) => ({ from: firstDate(period, today), to: "" });
  const previous = (/** @type {string} */ period) => ({ from: firstDate(period, addDays(firstDate(period, today), -1)), to: firstDate(period, today) });
  return [
    { id: "recent", name: t("Recent"), from: "", to: "", by: "" },
    { id: "today", name: t("Today"), ...current("day"), by: "hour" },
    { id: "yesterday", name: t("Yesterday"), ...previous("day"), by: "hour" },
    { id: "this-week", name: t("This week"), ...current("week"), by: "day" },
    { id: "last-week", name: t("Last week"), ...previous("week"), by: "day" },
    { id: "this-month", name: t("This month"), ...current("month"), by: "day" },
    { id: "last-month", name: t("Last month"), ...previous("month"), by: "day" },
    { id: "this-year", name: t("This year"), ...current("year"), by: "month" },
    { id: "last-year", name: t("Last year"), ...previous("year"), by: "month" },
  ];
}

/** Fields stay in place and keep the focus. After each change, all of them are set to what is then selected. */
class Fields {
  /** @type {(() => void)[]} */
  #updates = [];

  /** @param {Selection} selection @param {Change} change */
  constructor(selection, change) {
    this.page = selection.page;
    /** @type {Change} */
    this.change = (changes) => {
      change(changes);
      for (const update of this.#updates) update();
    };
  }

  /** @param {() => void} update */
  keep(update) {
    this.#updates.push(update);
    update();
  }

  /** A menu is hidden while it has nothing to choose from.
   * @param {string} label @param {string} name
   * @param {{options: () => string[][], chosen?: () => string, choose?: (value: string) => void}} how */
  menu(label, name, { options, chosen = () => this.page.get(name), choose = (value) => this.change({ [name]: value }) }) {
    const select = h("select", { name, onchange: (event) => choose(valueOf(event)) });
    const field = h("label", {}, label, select);
    this.keep(() => {
      const list = options();
      const value = chosen();
      // An address can ask for what the pipeline no longer offers, and the menu must still show what applies.
      const shown = list.some(([known]) => known === value) ? list : [...list, [value, value]];
      select.replaceChildren(...shown.map(([value, text]) => h("option", { value }, text)));
      select.value = value;
      field.hidden = shown.length < 2 && name !== "point";
    });
    return field;
  }

  /** @param {string} label @param {string} name @param {import("../lib/dom.js").Attributes} attributes */
  input(label, name, attributes) {
    const input = h("input", { ...attributes, name, onchange: () => this.change({ [name]: input.value.trim() }) });
    this.keep(() => {
      const value = this.page.get(name);
      if (input.value === value) return;
      input.value = value;
      if (input.value === value) return;
      // A date field cannot show a time such as -24h, which an address can hold.
      input.type = "text";
      input.value = value;
    });
    return h("label", {}, label, input);
  }
}

/** @param {Selection} selection @param {Change} change */
export function controls(selection, change) {
  const fields = new Fields(selection, change);
  return h("div", "card pad stack report-controls",
    h("div", "row fields", pointMenu(selection, fields), timeFields(selection, fields), rowMenus(selection, fields)),
    h("div", "row fields", deviceField(selection, fields), tagFields(selection, fields), button(t("Show"), () => fields.change({}), { class: "primary on-screen" })));
}

/** @param {Selection} selection @param {Fields} fields */
function pointMenu(selection, fields) {
  const nameOf = (/** @type {import("./selection.js").PointChoice} */ p) => `${p.input || t("All inputs")} · ${p.name}`;
  return fields.menu(t("Point"), "point", {
    options: () => selection.points.map((p) => [nameOf(p), nameOf(p)]),
    chosen: () => nameOf(selection.point),
    choose(value) {
      const point = selection.points.find((p) => nameOf(p) === value) ?? selection.point;
      fields.change({ input: point.input, point: point.name });
    },
  });
}

/** @param {Selection} selection @param {Fields} fields */
function timeFields(selection, fields) {
  const { page } = selection;
  const matching = () => presets(page.pipeline).find((p) => p.from === page.get("from") && p.to === page.get("to"));
  return [
    fields.menu(t("Period"), "period", {
      options: () => [...presets(page.pipeline).map((p) => [p.id, p.name]), ...(matching() ? [] : [["", t("These dates")]])],
      chosen: () => matching()?.id ?? "",
      choose(id) {
        const preset = presets(page.pipeline).find((p) => p.id === id);
        if (!preset) return;
        const keepsRows = !preset.by || selection.by === "shift" || selection.by === "tariff";
        fields.change({ from: preset.from, to: preset.to, by: keepsRows ? selection.by : preset.by });
      },
    }),
    fields.input(t("From"), "from", { type: "date" }),
    fields.input(t("Up to, not including"), "to", { type: "date" }),
  ];
}

/** @param {Selection} selection @param {Fields} fields */
function rowMenus(selection, fields) {
  const offered = (/** @type {string[]} */ [by]) => (by !== "shift" || selection.pipeline.shifts) && (by !== "tariff" || selection.pipeline.tariffs);
  return [
    fields.menu(t("By"), "by", { options: () => periods.filter(offered), chosen: () => selection.by }),
    fields.menu(t("Split by"), "split", {
      options: () => splits.filter(([names]) => !names || names.split(",").every((name) => selection.splits.includes(name))),
      chosen: () => selection.split.join(","),
    }),
  ];
}

/** The field suggests the virtual meters, since they are on no other page. @param {Selection} selection @param {Fields} fields */
function deviceField(selection, fields) {
  const suggestions = h("datalist", { id: "virtual-meters" });
  fields.keep(() => {
    const { input, name } = selection.point;
    const own = selection.pipeline.virtual_meters.filter((m) => m.point === name && (!input || m.input === input));
    suggestions.replaceChildren(...own.map((m) => h("option", { value: m.name }, t("Virtual meter"))));
  });
  return [fields.input(t("Devices"), "device", { placeholder: t("all, or a pattern: em-*"), list: suggestions.id, autocomplete: "off" }), suggestions];
}

/** @param {Selection} selection @param {Fields} fields */
function tagFields(selection, fields) {
  const values = new Map(Object.entries(selection.pipeline.tags));
  const names = [...new Set([...values.keys(), ...selection.tags.map(([name]) => name)])];
  const filters = names.map((name) => {
    const known = values.get(name) ?? [];
    if (!known.length) return fields.input(name, "tag." + name, { placeholder: t("all"), size: 12 });
    return fields.menu(name, "tag." + name, { options: () => [["", t("all")], ...known.filter(Boolean).map((value) => [value, value])] });
  });
  const box = h("input", { type: "checkbox", name: "present_tags", onchange: () => fields.change({ present_tags: box.checked ? "true" : "" }) });
  const present = h("label", { class: "check", title: t("Otherwise a meter counts under the tags and the parent that it had at the time.") }, box, t("Use today's tags and parents"));
  fields.keep(() => {
    box.checked = selection.page.get("present_tags") === "true";
  });
  const groupBy = fields.menu(t("Group by"), "group_by", { options: () => [["", t("none")], ...names.map((name) => [name, name])] });
  return [...filters, groupBy, present];
}
