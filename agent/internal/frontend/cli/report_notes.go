package cli

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
)

// maxAlike is how many like steps of one meter are listed one by one. A counter that is cleared each day has thousands.
const maxAlike = 5

const whereAllAre = "--json and --xlsx list them"

// likeness is what steps share that differ only in their times and figures.
type likeness struct {
	meter      report.Series
	kind, text string
}

var figures = regexp.MustCompile(`-?\d[\d.,]*`)

func likenessOf(meter report.Series, n report.Note) likeness {
	return likeness{meter, n.Kind, figures.ReplaceAllString(n.Text, "")}
}

// groupBy gathers the items that have the same key, in the order in which the keys first come.
func groupBy[T any, K comparable](items []T, keyOf func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, known := index[key]; !known {
			index[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], item)
	}
	return groups
}

func stepTime(t time.Time) string { return t.Format(time.RFC3339Nano) }

// printNotes lists the steps that were not ordinary, but for the open questions.
func printNotes(w io.Writer, d *format.Document) error {
	var notes []format.MeterNote
	summed := false
	for _, alike := range groupBy(format.Notes(d.Rows), func(n format.MeterNote) likeness { return likenessOf(n.Meter, n.Note) }) {
		if len(alike) > maxAlike {
			alike = []format.MeterNote{sumOfNotes(alike)}
			summed = true
		}
		notes = append(notes, alike...)
	}
	if len(notes) == 0 {
		return nil
	}
	format.SortNotes(notes)
	fmt.Fprintln(w, "\nSteps that were not ordinary:")
	t := newTable(w, "TIME", "DEVICE", "POINT", "KIND", "AMOUNT", "NOTE")
	for _, n := range notes {
		t.row(stepTime(n.Time), n.Meter.Device, n.Meter.Point, n.Kind, n.Amount, n.Text)
	}
	if err := t.end(); err != nil {
		return err
	}
	if summed {
		fmt.Fprintf(w, "Like steps are summed up; %s.\n", whereAllAre)
	}
	return nil
}

func sumOfNotes(alike []format.MeterNote) format.MeterNote {
	sum := alike[0]
	for _, n := range alike[1:] {
		sum.Amount = sum.Amount.Add(n.Amount)
	}
	sum.Text = fmt.Sprintf("%d steps up to %s; the first: %s", len(alike), stepTime(alike[len(alike)-1].Time), sum.Text)
	return sum
}

// printMissing names the meters that have no figure, and the sums that are unknown for lack of one.
func printMissing(w io.Writer, d *format.Document) {
	var lines []string
	if len(d.Missing) > 0 {
		var names []string
		for _, meter := range d.Missing {
			names = append(names, format.MeterName(meter))
		}
		lines = append(lines, "No figure in the whole period: "+format.Some(names)+".")
	}
	var lacking []*report.Row
	for i := range d.Rows {
		if len(d.Rows[i].Missing) > 0 {
			lacking = append(lacking, &d.Rows[i])
		}
	}
	type sum struct {
		report.Series
		group string
	}
	for _, rows := range groupBy(lacking, func(r *report.Row) sum { return sum{r.Series, r.Group} }) {
		var members []string
		for _, r := range rows {
			members = append(members, r.Missing...)
		}
		slices.Sort(members)
		lines = append(lines, fmt.Sprintf("%s (%s) is unknown in %s, with no figure for %s.",
			cmp.Or(rows[0].Group, rows[0].Device), rows[0].Point, count(len(rows), "row"), format.Some(slices.Compact(members))))
	}
	if len(lines) > 0 {
		fmt.Fprintln(w)
	}
	for _, line := range lines {
		fmt.Fprintln(w, printable(line))
	}
}

// printQuestions gives each open question with the commands that would settle it.
func printQuestions(w io.Writer, questions []report.Question) {
	if len(questions) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s: a step that nothing explains is not booked, so the figures may be wrong.\n", strings.ToUpper(count(len(questions), "open question")))
	for _, alike := range groupBy(questions, func(q report.Question) likeness { return likenessOf(q.Series, q.Note) }) {
		if len(alike) <= maxAlike {
			for _, q := range alike {
				printQuestion(w, q)
			}
			continue
		}
		printQuestion(w, alike[0])
		rest := alike[1:]
		sum := decimal.Zero
		for _, q := range rest {
			sum = sum.Add(q.Note.Amount)
		}
		fmt.Fprintf(w, "  It has %d more like this, up to %s, of %s in all; %s.\n",
			len(rest), stepTime(rest[len(rest)-1].Note.Time), printable(withUnit(sum, rest[0].Unit)), whereAllAre)
	}
	fmt.Fprintln(w)
}

func printQuestion(w io.Writer, q report.Question) {
	fmt.Fprintf(w, "\n%s at %s: %s not booked\n", printable(format.MeterName(q.Series)), stepTime(q.Note.Time), printable(withUnit(q.Note.Amount, q.Unit)))
	fmt.Fprintf(w, "  %s\n", printable(q.Note.Text))
	if len(q.Commands) > 0 {
		fmt.Fprintln(w, "  One of these settles it:")
	}
	for _, command := range q.Commands {
		fmt.Fprintf(w, "    %s\n", printableLines(command))
	}
}

func withUnit(amount decimal.Decimal, unit string) string {
	return strings.TrimSpace(amount.String() + " " + unit)
}
