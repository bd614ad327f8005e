package service

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// A change to this list changes who can do what. docs/api.md must then say so too.
func TestTheScopeOfEveryHandler(t *testing.T) {
	want := map[string]string{
		"owner":          "live-status sources reload relay read tool import/begin import/recorded import/counter import/piece replay discard fleet/merge",
		"owner anyone":   "health",
		"owner reader":   "status pipeline members gaps roll-call report device alerts corrections dead-letters stream/runs stream/run-ids stream/run stream/curve stream/compare stream/growth",
		"owner operator": "stream backfill correct correct/undo",
		"member":         "peer/copies/state peer/copies/piece peer/copies/catch-up peer/stores peer/status peer/owner peer/read peer/history peer/runs peer/tracks peer/coverage peer/excerpts peer/device peer/window-readings peer/alerts peer/corrections peer/keep-correction peer/names peer/reading-page peer/event-page peer/former-backlog",
	}
	got := map[string]string{}
	for _, entry := range Handlers() {
		spec := entry.Describe()
		scope := spec.Scope.String()
		got[scope] = strings.TrimSpace(got[scope] + " " + spec.Name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestNoCallerHasTwoHandlersOfOneName(t *testing.T) {
	for _, caller := range []Scope{Owner, Anyone | Reader | Operator, Member} {
		count := 0
		for _, entry := range Handlers() {
			if entry.Describe().Scope.Includes(caller) {
				count++
			}
		}
		if names := len(Handlers().Endpoints(nil, caller)); names != count {
			t.Errorf("%v has %d handlers under %d names", caller, count, names)
		}
	}
}

func TestAHandlerIsNotRunWithoutWhatItNeeds(t *testing.T) {
	reader := NewReader(view.Site{Peers: peer.Alone{}})
	if _, err := Discard.Call(t.Context(), reader, "db", nil); !errors.Is(err, api.ErrNotRunning) {
		t.Errorf("discarding gives %v", err)
	}
	if _, err := Read.Call(t.Context(), reader, api.ReadRequest{}, nil); !errors.Is(err, api.ErrNotRunning) {
		t.Errorf("reading gives %v", err)
	}
}

func TestEveryDeclaredHandlerIsInTheTable(t *testing.T) {
	files, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	declared := 0
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		declared += strings.Count(string(source), "= NewHandler(")
	}
	if listed := len(Handlers()); listed != declared {
		t.Errorf("%d handlers are declared, and Handlers lists %d", declared, listed)
	}
}
