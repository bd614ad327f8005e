import chinese from "./zh.js";

/** @type {"en" | "zh"} */
export const language = (localStorage.getItem("language") ?? navigator.language).startsWith("zh") ? "zh" : "en";

export function switchLanguage() {
  localStorage.setItem("language", language === "zh" ? "en" : "zh");
  location.reload();
}

/** Translates a phrase, which must be a literal, and fills in {0}, {1} and so on.
 * @param {string} english @param {(string | number)[]} parts */
export function t(english, ...parts) {
  const phrase = (language === "zh" && chinese[english]) || english;
  return phrase.replace(/\{(\d)\}/g, (_, i) => parts[i].toLocaleString("en"));
}

/** Returns a table's word for a name from the agent, or else the name.
 * @param {Record<string, string>} table @param {string} name */
export function wordFor(table, name) {
  return Object.hasOwn(table, name) ? table[name] : name;
}
