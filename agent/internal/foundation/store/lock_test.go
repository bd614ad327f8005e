//go:build unix

package store

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestDeletingTheLockOrAFolderStopsNothingAndAdmitsNoSecondAgent(t *testing.T) {
	for _, deleted := range []string{datadir.LockFile, datadir.ReadingsDir, ""} {
		r := newRig(t)
		a := source("a", time.Second)
		r.start(0, a)
		r.add(reading(a, 0, sdk.Good))
		must(t, os.RemoveAll(r.path(deleted)))
		if deleted != datadir.LockFile {
			r.add(reading(a, 1, sdk.Good))
		}
		if _, err := Open(r.dir, r.options); !strings.Contains(fmt.Sprint(err), "another agent") {
			t.Fatalf("without %q, a second agent gets %v", deleted, err)
		}
		if deleted != datadir.LockFile {
			must(t, r.Close())
			r.start(2, a)
			r.expect("a out 0-1/1s", "a 1 r1 Good")
		}
	}
}
