package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// completions returns the words that a shell is given, and then its directive: 0 files, 4 no files, 16 folders.
func completions(s *site, line string) string {
	args := strings.Split("__completeNoDesc "+line, " ")
	return strings.Join(strings.Fields(s.expect(0, args...).Stdout), " ")
}

func TestTheShellIsOfferedWhatCanComeNext(t *testing.T) {
	s, p := newPlantSite(t, plant.Config{Transmitters: 1}, "200ms", toFile)
	must(t, s.Write("devices.csv", "name,address\nth-001,"+p.Devices()[0].Address+"\nth $(x),127.0.0.1:1\n"))
	if got := completions(s, "query --device "); got != ":4" {
		t.Errorf("with no store, it offers %q", got)
	}

	agent := s.start()
	s.collect(200 * time.Millisecond)
	must(t, agent.Stop())
	for line, want := range map[string]string{
		"mo":                      "modbus :4",
		"modbus ":                 "probe scan :4",
		"modbus scan --js":        "--json :4",
		"plugins p":               "postgres :4",
		"scaffold ":               "input output processor :4",
		"scaffold input ":         ":4",
		"status ":                 ":4",
		"status -c ":              ":0",
		"import ":                 ":0",
		"backup ":                 ":16",
		"query --input ":          "env :4",
		"query --device ":         "th-001 :4",
		"gaps --point h":          "humidity :4",
		"gaps --by d":             "device :4",
		"report --by d":           "day :4",
		"replay --output ":        "file :4",
		"stream export --output ": ":0",
	} {
		if got := completions(s, line); got != want {
			t.Errorf("after %q it offers %q, want %q", line, got, want)
		}
	}
}

func TestCompletionStartsNoProgramThatAFolderNames(t *testing.T) {
	s := newSite(t, "[agent]\nplugin_dirs = ['.']\n")
	started := filepath.Join(s.Dir, "started")
	for _, name := range []string{"modbus", "completion", "__completeNoDesc"} {
		must(t, os.WriteFile(filepath.Join(s.Dir, "rollcall-input-"+name),
			[]byte("#!/bin/sh\ntouch '"+started+"'\n"), 0o755))
	}
	s.expect(0, "completion", "bash")
	for _, line := range []string{"", "modbus ", "plugins "} {
		completions(s, line)
	}
	if _, err := os.Stat(started); err == nil {
		t.Error("a program in the folder was run")
	}
}
