package e2e

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// missingRows is a gap of two quarter hours in the imported history of the first archive.
func missingRows(from, to string) string {
	return fmt.Sprintf(`{"from":"2026-01-05T%s:00Z","to":"2026-01-05T%s:00Z","quality":"BadOutOfService","slots":2,`+
		`"reason":"rows are missing from the imported history","outlook":"no source"}`, from, to)
}

// changedAnswers has, by archive and command, the places where what was printed then is wrong by today's rules.
//
// "Zähler 1" has imported rows at 08:00, 08:15, 08:30, 09:15 and 10:00. So four rows are missing inside its
// history, which gaps left out. And none is expected after 10:00, where the report expected three more.
var changedAnswers = map[string][]struct {
	then, now string
	times     int
}{
	"store-format-1.zip gaps": {
		{`"expected":101,`, `"expected":105,`, 1},
		{`"expected":5,`, `"expected":9,`, 7},
		{`"uncounted":34121`, `"uncounted":34117`, 1},
		{`{"from":"2026-01-05T09:15:00Z"`, missingRows("08:45", "09:15") + `,{"from":"2026-01-05T09:15:00Z"`, 1},
		{`given for this point","outlook":"no source"}`, `given for this point","outlook":"no source"},` + missingRows("09:30", "10:00"), 1},
	},
	"store-format-1.zip report": {
		{`"max":4,"good":1,"expected":4,"completeness":0.25,"estimated":false`, `"max":4,"good":1,"expected":1,"completeness":1,"estimated":false,"partial":true`, 1},
		{`"max":10,"good":1,"expected":4,"completeness":0.25,"estimated":false`, `"max":10,"good":1,"expected":1,"completeness":1,"estimated":false,"partial":true`, 1},
		{`"consumption":null,"good":1,"expected":4,"completeness":0.25`, `"consumption":null,"good":1,"expected":1,"completeness":1`, 1},
	},
}

// Each archive has a pipeline, the store that it left at a kill -9, and in expected.json what commands then printed.
// The store holds each type of value, outages, a revision, a run with holes and flaws, a dead letter, and the backlog
// of the output "away". From format 2 on, most of its readings are in a compacted segment.
// An archive is never made again: a new format gets a new one beside it.
func TestStoresOfEveryFormatOpenWhole(t *testing.T) {
	archives, err := filepath.Glob("testdata/store-format-*.zip")
	must(t, err)
	if len(archives) == 0 {
		t.Fatal("no stores in testdata")
	}

	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			s := unpack(t, archive)
			checkRecordedAnswers(t, s, filepath.Base(archive))
			for _, run := range s.runs() {
				if run.Complete {
					t.Errorf("run %s is complete, though its rope's length is not known", run.Run)
				}
			}

			checkRecordsSurviveARun(t, s)
		})
	}
}

// checkRecordedAnswers repeats the commands in expected.json, and compares what they print with what they did then.
func checkRecordedAnswers(t *testing.T, s *site, archiveName string) {
	var calls []struct {
		Args   []string
		Status int
		Stdout string
	}

	must(t, json.Unmarshal([]byte(s.readFile("expected.json")), &calls))
	s.expect(0, "verify")

	for _, call := range calls {
		got := s.expect(call.Status, call.Args...).Stdout
		want := call.Stdout
		for _, change := range changedAnswers[archiveName+" "+call.Args[0]] {
			if n := strings.Count(want, change.then); n != change.times {
				t.Fatalf("rollcall %s printed %s %d times, want %d", call.Args[0], change.then, n, change.times)
			}
			want = strings.ReplaceAll(want, change.then, change.now)
		}
		if got != want && (!slices.Contains(call.Args, "--json") || !covers(decodeValues(t, got), decodeValues(t, want))) {
			t.Errorf("rollcall %s prints\n%s\nand should print\n%s", strings.Join(call.Args, " "), got, want)
		}
	}
}

// checkRecordsSurviveARun runs an agent on the store. Both the store and the output must then have each record once.
func checkRecordsSurviveARun(t *testing.T, s *site) {
	records := storedRecords(t, s)
	must(t, s.Write("rollcall.toml", "[agent]\nsite = 'sim'\n"+fmt.Sprintf(onePoint, "1h", false)+toFile+"name = 'away'\n"))
	agent := s.start()
	testserver.Eventually(t, "the agent", func() bool { return s.status().Running })
	must(t, agent.Stop())

	s.expect(0, "verify")

	for place, found := range map[string][]any{
		"the output": decodeValues(t, s.readFile("out.jsonl")),
		"the store":  storedRecords(t, s),
	} {
		for _, record := range records {
			same := slices.DeleteFunc(slices.Clone(found), func(other any) bool { return !covers(other, record) })
			if len(same) != 1 {
				t.Errorf("after a run, %s has %d of %v", place, len(same), record)
			}
		}
	}
}

// storedRecords returns the store's readings, outages and events.
func storedRecords(t *testing.T, s *site) []any {
	readings := decodeValues(t, s.expect(0, "query", "--outages", "--json").Stdout)
	events := decodeValues(t, s.expect(0, "events", "--json").Stdout)
	return slices.Concat(readings, events)
}

// unpack returns a site that holds the files of a zip archive.
func unpack(t *testing.T, path string) *site {
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer archive.Close()
	s := newSite(t, "")
	must(t, os.CopyFS(s.Dir, archive))
	return s
}

// decodeValues decodes a series of JSON values, and keeps the digits of their numbers.
func decodeValues(t *testing.T, text string) (all []any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for decoder.More() {
		var value any
		must(t, decoder.Decode(&value))
		all = append(all, value)
	}
	return all
}

// covers reports whether got equals want, apart from fields that its objects have gained.
func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		if !ok {
			return false
		}
		for name, field := range want {
			// A run's notes are not stored. They are worked out by today's rules from what is.
			if name != "notes" && !covers(object[name], field) {
				return false
			}
		}
		return true
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, covers)
	default:
		return got == want
	}
}
