package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAJumpIsAQuestionWithItsCommands(t *testing.T) {
	p := newPlant(t)
	p.read(device("it's 1"), monday, slices.Concat(counting(1000, 48), counting(91047, 49))...)
	made := p.makeReport(Request{By: byDay, To: onDay(1), Zone: zone(t, "Asia/Shanghai"), Full: true})
	if len(made.Questions) != 1 {
		t.Fatalf("the questions are %+v", made.Questions)
	}
	const about = ` --input meters --device 'it'\''s 1' --point energy --at 2026-01-05T20:00:00+08:00 `
	want := []string{
		"rollcall correct exchange" + about + "--old 1047 --new 91047 --reason 'the meter was replaced'",
		"rollcall correct accept" + about + "--reason 'the step was real consumption'",
		"rollcall correct dismiss" + about + "--reason 'the step was no consumption'",
	}
	if diff := cmp.Diff(want, made.Questions[0].Commands); diff != "" {
		t.Error(diff)
	}
	if r := made.Totals[0]; r.Unbooked.String() != "90000" || r.Consumption.String() != "95" {
		t.Errorf("the total is %v, with %v unbooked", r.Consumption, r.Unbooked)
	}
	if later := p.makeReport(Request{By: byDay, From: monday.Add(12 * time.Hour)}); len(later.Questions) > 0 {
		t.Errorf("a later period has the questions %+v", later.Questions)
	}
}

// asCorrection reads the period and the factor of a suggested scale correction.
func asCorrection(t *testing.T, command string) correction.List {
	t.Helper()
	words := strings.Fields(command)
	flag := func(name string) string { return words[slices.Index(words, name)+1] }
	from, err := time.Parse(time.RFC3339, flag("--from"))
	must(t, err)
	to, err := time.Parse(time.RFC3339, flag("--to"))
	must(t, err)
	return correction.List{{
		ID:     "c",
		Kind:   correction.Kind(words[2]),
		Site:   "s",
		Input:  flag("--input"),
		Device: flag("--device"),
		Point:  flag("--point"),
		From:   from,
		To:     to,
		Factor: factor(t, flag("--factor")),
	}}
}

func TestTwoJumpsOfOneRatioAreOfferedAScaleCorrection(t *testing.T) {
	for text, ratio := range map[string]float64{"4/3": 0.75, "40": 0.025, "1/2": 2} {
		p := newPlant(t)
		values := counting(100000, 3*96+1)
		for i := 100; i < 200; i++ {
			values[i] = product(values[i], ratio, 1)
		}
		p.read(device("a"), monday, values...)
		// The jump back lies outside this period.
		questions := p.makeReport(Request{By: byDay, To: onDay(2)}).Questions
		if len(questions) != 1 || !strings.Contains(questions[0].Commands[0], " --factor "+text+" ") {
			t.Fatalf("for %s the questions are %+v", text, questions)
		}
		made := p.makeReport(Request{
			By:          byDay,
			To:          onDay(3),
			Corrections: asCorrection(t, questions[0].Commands[0]),
			Full:        true,
		})
		expectFigures(t, made.Rows, "a 96", "a 96", "a 96")
		if len(made.Questions) > 0 || len(made.Corrections) != 1 {
			t.Errorf("the correction by %s leaves %+v, and lists %v", text, made.Questions, made.Corrections)
		}
	}
}

func TestTwoUnrelatedJumpsAreOfferedNone(t *testing.T) {
	p := newPlant(t)
	p.read(device("a"), monday, slices.Concat(counting(100000, 100), counting(75000, 100), counting(130000, 100))...)
	questions := p.makeReport(Request{By: byDay}).Questions
	if len(questions) != 2 || strings.Contains(questions[0].Commands[0], "scale") {
		t.Errorf("the questions are %+v", questions)
	}
}

func TestACounterThatCountsDownIsOneQuestion(t *testing.T) {
	p := newPlant(t)
	p.steady(device("a"), -4, monday, onDay(2))
	made := p.makeReport(Request{By: byDay, To: onDay(2)})
	expectFigures(t, made.Rows, "a -", "a -")
	if len(made.Questions) != 1 || len(made.Rows[0].Notes) != 1 || made.Rows[0].Notes[0].Amount.String() != "-96" {
		t.Fatalf("the questions are %+v, and the first day's notes %+v", made.Questions, made.Rows[0].Notes)
	}

	commands := made.Questions[0].Commands
	if !strings.Contains(commands[1], "scale = -1") {
		t.Errorf("the commands are %q", commands)
	}

	ofOneDay := p.makeReport(Request{By: byDay, To: onDay(1)}).Questions[0].Commands
	if !slices.Equal(ofOneDay, commands) {
		t.Errorf("a report of one day suggests %q", ofOneDay)
	}

	made = p.makeReport(Request{By: byDay, To: onDay(2), Corrections: asCorrection(t, commands[0])})
	expectFigures(t, made.Rows, "a 96", "a 96")
}

func TestAFallThatMayBeAClearingNamesTheKey(t *testing.T) {
	step := counter.Step{
		Kind:   counter.Unexplained,
		Remedy: counter.RemedyResets,
		Before: 100,
		After:  40,
		Amount: decimal.NewFromInt(-60),
	}

	commands := commandWriter{series: Series{Point: "parts\nreboot"}, zone: time.UTC}.remedies(step, nil)
	if len(commands) != 3 || !strings.HasPrefix(commands[0], "# ") ||
		!strings.HasSuffix(commands[0], "resets = true") || strings.Contains(commands[0], "\n") {
		t.Errorf("the commands are %q", commands)
	}
}

func TestARowHasTheFactsOfItsTime(t *testing.T) {
	p := newPlant(t)
	withRatio := func(ratio float64, facts ...string) *sdk.Source {
		s := device("a", facts...)
		s.Meter = &sdk.Meter{Multiplier: ratio, Points: []sdk.Metering{{Ratio: sdk.RatioCTPT, Scale: 1}}}
		return s
	}
	p.read(withRatio(10, "shop=paint"), monday, 1000, 1010, 1020, 1030, 1040, 1050)
	p.read(withRatio(20, "shop=weld"), monday.Add(90*time.Minute), 2120, 2140, 2160)
	var got []string
	for _, r := range p.makeReport(Request{By: byHour, To: monday.Add(2 * time.Hour)}).Rows {
		got = append(got, fmt.Sprint(r.Tags["shop"], " ", r.OpeningRatio, r.Ratio, r.Opening, r.Closing))
	}
	if diff := cmp.Diff([]string{"paint 10 10 1000 1040", "weld 10 20 1040 2160"}, got); diff != "" {
		t.Error(diff)
	}
	if r := p.makeReport(Request{By: byTariff, Windows: peakOnly, To: onDay(1)}).Rows[1]; r.Opening != nil {
		t.Errorf("the row of %s opens at %v, though it is only a part of its period", r.Tariff, r.Opening)
	}
}

func TestNotesBeyondTheLimitAreSummedUp(t *testing.T) {
	var forward, backward noteList
	var notes []Note
	for i := range 100 {
		notes = append(notes, Note{
			Time:   monday.Add(time.Duration(i) * time.Minute),
			Kind:   "glitch",
			Amount: decimal.NewFromInt(2),
		})
	}
	notes[99].Kind = "unexplained"
	for i := range notes {
		forward.add(notes[i], 5)
		var single noteList
		single.add(notes[99-i], 5)
		backward.join(&single, 5)
		if len(forward.kept) > 10 {
			t.Fatalf("%d notes are kept", len(forward.kept))
		}
	}

	got := forward.list(5)
	if len(got) != 6 || got[4].Kind != "unexplained" || got[5].Amount.String() != "190" ||
		!strings.HasPrefix(got[5].Text, "95 more") {
		t.Errorf("the notes are %+v", got)
	}
	if diff := cmp.Diff(got, backward.list(5)); diff != "" {
		t.Errorf("the order matters:\n%s", diff)
	}
}

func TestANameThatBeginsLikeACommentIsQuoted(t *testing.T) {
	got := commandWriter{series: Series{Input: "meters", Device: "#1", Point: "#2 kWh"}}.command("dismiss", "why")
	if want := `rollcall correct dismiss --input meters --device \#1 --point '#2 kWh' --reason why`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAJumpInTheLastValueIsFirstTakenForATypo(t *testing.T) {
	p := newPlant(t)
	p.read(device("a"), monday, append(counting(1000, 96), 91096)...)
	questions := p.makeReport(Request{By: byDay}).Questions
	if len(questions) != 1 || !strings.Contains(questions[0].Commands[0], "keep_last") ||
		!strings.Contains(questions[0].Commands[1],
			"exclude --input meters --device a --point energy --from 2026-01-06T00:00:00Z --to 2026-01-06T00:00:01Z") {
		t.Errorf("the questions are %+v", questions)
	}
}
