package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
)

// maxSimilarSteps is how many similar steps of one meter are listed one by one.
// A counter that is cleared each day has thousands.
const maxSimilarSteps = 5

const fullListHint = "--json and --xlsx list them"

var figurePattern = regexp.MustCompile(`-?\d[\d.,]*`)

// stepKey is equal among steps that differ only in their times and figures.
type stepKey struct {
	meter   report.Series
	kind    string
	wording string
}

func newStepKey(meter report.Series, note report.Note) stepKey {
	return stepKey{meter: meter, kind: note.Kind, wording: figurePattern.ReplaceAllString(note.Text, "")}
}

func printReport(w io.Writer, document *format.Document, survey *rowSurvey) error {
	tableErr := printReportTable(w, document, survey)
	notesErr := printNotes(w, document)
	return errors.Join(tableErr, notesErr, document.Err())
}

func printReportNotices(w io.Writer, document *format.Document, survey *rowSurvey) {
	if document.RowCount() == 0 {
		fmt.Fprintln(w, "No stored reading of a numeric point matches.")
	}
	if survey.hasNoTariff {
		fmt.Fprintf(w, "No tariff covers some of the time. Its consumption has no cost, and is in the rows named %s.\n",
			calendar.NoTariff)
	}
	for _, notice := range document.Notices {
		fmt.Fprintln(w, text.PrintableLines(notice))
	}
}

// printNotes lists the steps that were not ordinary, except for the open questions.
func printNotes(w io.Writer, document *format.Document) error {
	keyOf := func(note format.MeterNote) stepKey { return newStepKey(note.Meter, note.Note) }
	var notes []format.MeterNote
	summed := false
	for _, similar := range groupBy(format.Notes(document.AllRows()), keyOf) {
		if len(similar) > maxSimilarSteps {
			similar = []format.MeterNote{sumNotes(similar)}
			summed = true
		}
		notes = append(notes, similar...)
	}
	if len(notes) == 0 {
		return nil
	}
	format.SortNotes(notes)

	fmt.Fprintln(w, "\nSteps that were not ordinary:")
	t := text.NewTable(w, "TIME", "DEVICE", "POINT", "KIND", "AMOUNT", "NOTE")
	for _, note := range notes {
		t.Row(stepTime(note.Time), note.Meter.Device, note.Meter.Point, note.Kind, note.Amount, note.Text)
	}
	if err := t.Flush(); err != nil {
		return err
	}
	if summed {
		fmt.Fprintf(w, "Like steps are summed up; %s.\n", fullListHint)
	}
	return nil
}

func sumNotes(similar []format.MeterNote) format.MeterNote {
	sum := similar[0]
	for _, note := range similar[1:] {
		sum.Amount = sum.Amount.Add(note.Amount)
	}
	last := similar[len(similar)-1]
	sum.Text = fmt.Sprintf("%d steps up to %s; the first: %s", len(similar), stepTime(last.Time), sum.Text)
	return sum
}

// printMissing names the meters that have no figure, and the sums that are unknown for lack of one.
func printMissing(w io.Writer, document *format.Document, survey *rowSurvey) {
	var lines []string
	if len(document.Missing) > 0 {
		var names []string
		for _, meter := range document.Missing {
			names = append(names, format.MeterName(meter))
		}
		lines = append(lines, "No figure in the whole period: "+format.JoinNames(names)+".")
	}
	lines = append(lines, unknownSumLines(survey.unknownSums)...)

	if len(lines) > 0 {
		fmt.Fprintln(w)
	}
	text.PrintLines(w, lines)
}

func unknownSumLines(sums []*unknownSum) []string {
	var lines []string
	for _, sum := range sums {
		lines = append(lines, fmt.Sprintf("%s (%s) is unknown in %s, with no figure for %s.",
			cmp.Or(sum.group, sum.series.Device), sum.series.Point, text.Count(sum.rows, "row"),
			format.JoinNames(slices.Sorted(maps.Keys(sum.meters)))))
	}
	return lines
}

// printQuestions prints each open question with the commands that would answer it.
func printQuestions(w io.Writer, questions []report.Question) {
	if len(questions) == 0 {
		return
	}
	heading := strings.ToUpper(text.Count(len(questions), "open question"))
	fmt.Fprintf(w, "\n%s: a step that nothing explains is not booked, so the figures may be wrong.\n", heading)

	keyOf := func(question report.Question) stepKey { return newStepKey(question.Series, question.Note) }
	for _, similar := range groupBy(questions, keyOf) {
		if len(similar) > maxSimilarSteps {
			printQuestion(w, similar[0])
			printMoreQuestions(w, similar[1:])
			continue
		}
		for _, question := range similar {
			printQuestion(w, question)
		}
	}
	fmt.Fprintln(w)
}

func printQuestion(w io.Writer, question report.Question) {
	note := question.Note
	meter := text.Printable(format.MeterName(question.Series))
	fmt.Fprintf(w, "\n%s at %s: %s not booked\n", meter, stepTime(note.Time), amountText(note.Amount, question.Unit))
	fmt.Fprintf(w, "  %s\n", text.Printable(note.Text))

	if len(question.Commands) > 0 {
		fmt.Fprintln(w, "  One of these settles it:")
	}
	for _, command := range question.Commands {
		fmt.Fprintf(w, "    %s\n", text.PrintableLines(command))
	}
}

// printMoreQuestions sums up the questions that are similar to the one that was printed last.
func printMoreQuestions(w io.Writer, questions []report.Question) {
	sum := decimal.Zero
	for _, question := range questions {
		sum = sum.Add(question.Note.Amount)
	}
	last := questions[len(questions)-1]
	fmt.Fprintf(w, "  It has %d more like this, up to %s, of %s in all; %s.\n",
		len(questions), stepTime(last.Note.Time), amountText(sum, questions[0].Unit), fullListHint)
}

func stepTime(t time.Time) string { return t.Format(time.RFC3339Nano) }

func amountText(amount decimal.Decimal, unit string) string {
	return text.Printable(strings.TrimSpace(amount.String() + " " + unit))
}
