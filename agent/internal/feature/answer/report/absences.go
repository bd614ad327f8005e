package report

import "slices"

// absences says in which rows of a grid the meters of a sum have no figure. When a whole plant is down,
// every meter is missing from every row, so it keeps runs of rows and not a list of names for each row.
type absences []absence

type absence struct {
	meter string
	// from and to are a half-open range of rows.
	from, to int
}

// add expects a meter's rows in order, and one meter after another.
func (a *absences) add(meter string, row int) {
	if last := len(*a) - 1; last >= 0 && (*a)[last].meter == meter && (*a)[last].to == row {
		(*a)[last].to++
		return
	}
	*a = append(*a, absence{meter: meter, from: row, to: row + 1})
}

// byRow returns each row's missing meters, in order. Neighbouring rows with the same ones share a list.
func (a absences) byRow(rows int) [][]string {
	changes := make([]bool, rows+1)
	for _, run := range a {
		changes[run.from] = true
		changes[run.to] = true
	}
	lists := make([][]string, rows)
	var meters []string
	for row := range lists {
		if changes[row] {
			meters = a.in(row)
		}
		lists[row] = meters
	}
	return lists
}

func (a absences) in(row int) (meters []string) {
	for _, run := range a {
		if run.from <= row && row < run.to {
			meters = append(meters, run.meter)
		}
	}
	return sortedUnique(meters)
}

// sortedUnique sorts names in place, and drops the repeats.
func sortedUnique(names []string) []string {
	slices.Sort(names)
	return slices.Clip(slices.Compact(names))
}
