// A report's lists, sorted by what is measured, since kWh and m³ cannot share a total or a chart.

/** The parts of a report that have one point, unit and kind.
 * @typedef {object} Quantity
 * @property {string} unit
 * @property {boolean} counter
 * @property {ReportRow | undefined} total
 * @property {ReportRow[]} periodTotals the total of each period
 * @property {ReportRow[]} tariffs the total of each tariff
 * @property {ReportRow[]} meters
 * @property {ReportRow[]} groups
 * @property {ReportRow[]} costs
 * @property {ReportRow[]} rows */

/** @param {ReportRow} row */
const isCounter = (row) => "consumption" in row;

/** @param {ReportRow} row */
const keyOf = (row) => JSON.stringify([row.point, row.unit, isCounter(row)]);

/** @param {FullReport} report @returns {Quantity[]} */
export function quantitiesOf(report) {
  const examples = new Map([...report.totals, ...report.meters].map((row) => [keyOf(row), row]));
  return [...examples.values()].map((example) => {
    const own = (/** @type {ReportRow[]} */ rows) =>
      rows.filter((row) => row.unit === example.unit && row.point === example.point && isCounter(row) === isCounter(example));
    return {
      unit: example.unit,
      counter: isCounter(example),
      total: own(report.totals)[0],
      periodTotals: own(report.totals_by_period),
      tariffs: own(report.totals_by_tariff),
      meters: own(report.meters),
      groups: own(report.groups),
      costs: own(report.costs),
      rows: own(report.rows),
    };
  });
}
