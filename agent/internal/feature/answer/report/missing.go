package report

import "slices"

// absences says in which rows of a grid the members of a sum have no figure. When a whole plant is down,
// every member is missing from every row, so it keeps runs of rows and not a list of names for each row.
type absences []absence

type absence struct {
	member string
	// from and to are a half-open range of rows.
	from, to int
}

// add expects a member's rows in order, and one member after another.
func (a *absences) add(member string, row int) {
	if last := len(*a) - 1; last >= 0 && (*a)[last].member == member && (*a)[last].to == row {
		(*a)[last].to++
		return
	}
	*a = append(*a, absence{member: member, from: row, to: row + 1})
}

// byRow returns each row's missing members, in order. Neighbouring rows with the same ones share a list.
func (a absences) byRow(rows int) [][]string {
	changes := make([]bool, rows+1)
	for _, run := range a {
		changes[run.from] = true
		changes[run.to] = true
	}
	lists := make([][]string, rows)
	var members []string
	for row := range lists {
		if changes[row] {
			members = a.in(row)
		}
		lists[row] = members
	}
	return lists
}

func (a absences) in(row int) (members []string) {
	for _, run := range a {
		if run.from <= row && row < run.to {
			members = append(members, run.member)
		}
	}
	return inOrderOnce(members)
}

// inOrderOnce sorts names in place, and drops the repeats.
func inOrderOnce(names []string) []string {
	slices.Sort(names)
	return slices.Clip(slices.Compact(names))
}
