package store

import (
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)



func TestASegmentThatIsInUseGoesLaterAndCostsNoOther(t *testing.T) {
	var inUse []string
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 2 << 20
	r.start(0, a)
	r.folder.Trimmer.RemoveFile = func(path string) error {
		inUse = append(inUse, path)
		return syscall.EBUSY
	}
	slot := 0
	collect := func(done func() bool) {
		for ; !done(); slot++ {
			if slot > 200 {
				t.Fatalf("the segments in use are %v", inUse)
			}
			r.now = at(slot)
			r.add(bulky(a, slot))
			r.awaitRepairs()
		}
	}
	collect(func() bool { return len(inUse) > 0 })
	if kept := len(r.folder.Catalog.Entries(Readings)); kept < 2*len(inUse) {
		t.Fatalf("%d segments were given up, and %d are kept", len(inUse), kept)
	}
	r.folder.Trimmer.RemoveFile = sqlite.Remove
	collect(func() bool {
		return !slices.ContainsFunc(inUse, func(path string) bool {
			_, err := os.Stat(path)
			return err == nil
		})
	})
}
