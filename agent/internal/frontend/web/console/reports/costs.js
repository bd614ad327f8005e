// Cost by tariff, of the whole selection and of each group or meter.
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { card, table } from "../lib/parts.js";
import { t } from "../lib/words.js";
import { consumptionCell, costCell, nameCell, pagedCard, tariffName } from "./cells.js";

/** @typedef {import("./quantities.js").Quantity} Quantity */

const pageSize = 15;

/** @param {Quantity} quantity */
export function tariffCard({ tariffs, total, unit }) {
  if (!tariffs.length || !total) return null;
  const box = card(t("Cost by tariff"), table([...tariffs, total], [
    [t("Tariff"), (r) => (r === total ? h("b", {}, t("Total")) : tariffName(r.tariff))],
    [`${t("Consumption")} ${unit}`, consumptionCell, "number"],
    [t("Price"), (r) => r !== total && number(r.price), "number"],
    [t("Cost"), (r) => (r === total ? h("b", {}, costCell(r)) : costCell(r)), "number"],
  ]));
  box.classList.add("tariffs");
  return box;
}

/** @param {Quantity} quantity @param {import("./selection.js").Selection} selection */
export function costsCard({ costs, meters, unit }, selection) {
  // By tariff, the report's own rows are this table. With one meter, the total's is.
  if (!costs.length || selection.period === "" || meters.length < 2) return null;
  const title = selection.groupBy ? t("Cost of each group by tariff") : t("Cost of each meter by tariff");
  return pagedCard("costs", title, costs, pageSize, (rows) => table(rows, [
    [selection.groupBy || t("Meter"), nameCell],
    [t("Tariff"), (r) => tariffName(r.tariff)],
    [`${t("Consumption")} ${unit}`, consumptionCell, "number"],
    [t("Price"), (r) => number(r.price), "number"],
    [t("Cost"), costCell, "number"],
  ]));
}
