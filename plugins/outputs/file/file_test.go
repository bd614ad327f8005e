package file

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestFormatsOnTheRealDisk(t *testing.T) {
	for format, want := range map[string]string{
		formatJSON: `{"kind":"reading","site":"s","input":"env","device":"d","slot":"2026-01-05T08:00:07Z","revision":1,` +
			`"quality":"Good","flags":[],"tags":{},"values":{"n":7}}` + "\n",
		formatCSV:    string(header(formatCSV)) + "reading,s,env,d,2026-01-05T08:00:07Z,,n,7,,int,Good,,,,,1,,\n",
		formatInflux: `env,device=d,site=s n=7i,quality="Good",flags="" 1767600007000000000` + "\n",
	} {
		r := newRig(t)
		for _, b := range []*sdk.Batch{batch(7, 8), batch(8, 9)} {
			o := &output{Path: r.path, Format: format}
			setup(o)
			r.must(o.Open(t.Context(), sdk.OutputEnv{StateDir: r.stateDir}))
			r.must(o.Write(t.Context(), b))
			r.must(o.Close())
		}
		r.expect(r.path, want+text(format, 8, 9))
	}
}

func TestARecordWithoutLineProtocolIsRefusedAndNoted(t *testing.T) {
	r := newRig(t)
	b := batch(0, 3)
	bad := b.Records[1].(*sdk.Reading)
	bad.Source = &sdk.Source{Site: "s", Input: "env", Device: "a\nb", Points: source.Points}
	r.must(r.restart(keys{"format": formatInflux}))
	r.must(r.Write(t.Context(), b))
	refused := b.Refused()
	if len(refused) != 1 || !strings.Contains(refused[1], `"a\nb"`) {
		t.Fatalf("refused: %v", refused)
	}
	r.expect(
		r.path,
		text(formatInflux, 0, 1)+"# refused: "+refused[1]+": "+string(bad.AppendJSON(nil))+"\n"+text(formatInflux, 2, 3),
	)
}

func TestEveryFormatTakesEventsAndOnlyJSONTakesBlocks(t *testing.T) {
	hole := &sdk.Event{
		Type:   "hole",
		ID:     "h",
		Site:   "s",
		Input:  "hoist",
		Time:   start,
		Fields: map[string]sdk.Value{"samples": sdk.IntValue(250)},
	}
	run := &sdk.Run{Site: "s", Input: "hoist", ID: "r", Shape: sdk.Shape{
		Axis: sdk.Axis{Unit: "mm", Step: 1}, Encoding: sdk.Int16, Channels: []sdk.Channel{{Name: "lf", Scale: 1}},
	}}
	block := &sdk.Block{Run: run, Time: start, Data: []byte{7, 0}}
	for format, want := range map[string]string{
		formatJSON:   string(block.AppendJSON(nil)) + "\n" + string(hole.AppendJSON(nil)),
		formatCSV:    string(header(formatCSV)) + `event,s,hoist,,2026-01-05T08:00:00Z,,samples,250,,int,,,,,,,,"{""id"":""h"",""type"":""hole""}"`,
		formatInflux: `events,input=hoist,site=s,type=hole id="h",samples=250i 1767600000000000000`,
	} {
		r := newRig(t)
		b := &sdk.Batch{Records: []sdk.Record{block, hole}, Mark: "2"}
		r.must(r.restart(keys{"format": format}))
		r.must(r.Write(t.Context(), b))
		r.expect(r.path, want+"\n")
		if refused := b.Refused(); refused[1] != "" || strings.Contains(refused[0], "jsonl") == (format == formatJSON) {
			t.Errorf("%s refused %v", format, refused)
		}
	}
}

func TestStandardOutput(t *testing.T) {
	r := newRig(t)
	r.must(r.restart(nil))
	r.must(r.send(0, 1))
	r.must(r.restart(keys{"path": "-", "format": formatCSV}))
	r.must(r.resume(1, 3))
	r.must(r.Close())
	if diff := cmp.Diff(string(header(formatCSV))+text(formatCSV, 1, 3), r.stdout.String()); diff != "" {
		t.Error(diff)
	}
	r.must(r.restart(nil))
	if r.LastMark() != "" {
		t.Errorf("the mark %q is from before the printing", r.LastMark())
	}
}

func (r *rig) expectFiles(want ...string) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.files()); diff != "" {
		r.t.Fatal(diff)
	}
}

func TestRotationBySizeKeepsTheNewestWhateverTheClockSays(t *testing.T) {
	r := newRig(t)
	r.must(r.restart(keys{"rotate_size": len(jsonLines(0, 2)), "keep": 2}))
	bystanders := []string{"out-notes.txt", "20260105T070000.000Z", "out-20260105T070000.000Z.txt.gz", "out-b-20260105T070000.000Z.txt"}
	for _, name := range bystanders {
		r.must(os.WriteFile(filepath.Join(filepath.Dir(r.path), name), []byte("mine"), 0o600))
	}
	for n := range 9 {
		r.clock = r.clock.Add(-time.Hour)
		r.must(r.send(n, n+1))
	}
	r.expectFiles(jsonLines(4, 6), jsonLines(6, 8), jsonLines(8, 9))
	for _, name := range bystanders {
		r.expect(filepath.Join(filepath.Dir(r.path), name), "mine")
	}
}

func TestAgeCountsFromTheFirstRecordAcrossRestarts(t *testing.T) {
	r := newRig(t)
	for n := range 7 {
		r.must(r.restart(keys{"rotate_age": time.Hour}))
		r.must(r.send(n, n+1))
		r.clock = r.clock.Add(20 * time.Minute)
	}
	r.expectFiles(jsonLines(0, 3), jsonLines(3, 6), jsonLines(6, 7))
	r.expect(strings.TrimSuffix(r.path, ".txt")+"-20260105T090000.000Z.txt", jsonLines(0, 3))
}

func TestAFileThatIsTakenAwayIsNotWrittenAgain(t *testing.T) {
	for name, take := range map[string]func(string) error{
		"moved":          func(path string) error { return os.Rename(path, path+".1") },
		"deleted":        os.Remove,
		"truncated":      func(path string) error { return os.Truncate(path, 0) },
		"folder deleted": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			k := keys{"format": formatCSV}
			r.must(r.restart(k))
			r.must(r.send(0, 2))
			r.must(take(r.path))
			r.must(r.resume(2, 4))
			r.expect(r.path, string(header(formatCSV))+text(formatCSV, 2, 4))
			r.kill()
			r.must(take(r.path))
			r.must(r.restart(k))
			r.must(r.resume(2, 6))
			r.expect(r.path, string(header(formatCSV))+text(formatCSV, 4, 6))
		})
	}
}

func TestAChangeOfFormatStartsANewFile(t *testing.T) {
	r := newRig(t)
	for n, format := range []string{formatJSON, formatCSV, formatInflux, formatJSON} {
		r.must(r.restart(keys{"format": format}))
		r.must(r.send(n, n+1))
	}
	r.expectFiles(
		jsonLines(0, 1),
		string(header(formatCSV))+text(formatCSV, 1, 2),
		text(formatInflux, 2, 3),
		jsonLines(3, 4),
	)
}

func TestSomebodyElsesFileIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.must(r.restart(keys{"format": formatCSV}))
	r.must(os.WriteFile(r.path, []byte("name,address\n"), 0o600))
	r.fails(r.send(0, 1), "choose another path")
	r.expectFiles("name,address\n")
}

func TestAPathHasOneWriter(t *testing.T) {
	first := newRig(t)
	second := newRig(t)
	first.must(first.restart(nil))
	link := filepath.Join(t.TempDir(), "link")
	first.must(os.Symlink(first.path, link))
	for _, path := range []string{first.path, link} {
		second.fails(second.restart(keys{"path": path}), "give each its own path")
	}

	first.must(os.RemoveAll(filepath.Dir(first.path)))
	first.must(second.restart(keys{"path": first.path}))
	first.fails(first.send(0, 1), "give each its own path")
	first.must(second.send(5, 6))
	first.must(second.Close())
	first.must(first.send(0, 1))
	first.expect(first.path, jsonLines(5, 6)+jsonLines(0, 1))
}

func TestLostStateCostsOnlyTheMark(t *testing.T) {
	r := newRig(t)
	r.must(r.restart(nil))
	r.must(r.send(0, 2))
	for _, name := range []string{"state.0", "state.1"} {
		path := filepath.Join(r.stateDir, name)
		r.must(os.WriteFile(path, []byte(strings.Replace(r.read(path), `"mark":"2"`, `"mark":"3"`, 1)), 0o600))
	}
	r.must(r.restart(nil))
	if r.LastMark() != "" {
		t.Errorf("the mark is %q", r.LastMark())
	}
	r.must(r.send(2, 3))
	r.expectFiles(jsonLines(0, 3))
}

func TestMistakesInSettings(t *testing.T) {
	r := newRig(t)
	r.fails(r.restart(keys{"path": "-", "rotate_size": 1}), "rotate_size: standard output")
	r.fails(r.restart(keys{"path": "-", "rotate_age": 1}), "rotate_age: standard output")
	r.fails(r.restart(keys{"keep": 1}), "keep: it needs")
	r.fails(r.restart(keys{"unsigned": true}), "unsigned: it is only")
	r.fails(r.restart(keys{"path": t.TempDir()}), "not a regular file")
}

func TestEverySettingHasHelp(t *testing.T) {
	for _, s := range settings.Describe[output]() {
		if s.Help == "" {
			t.Errorf("%s has no help", s.Name)
		}
	}
}
