//go:build linux

package fleet

import (
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

var upgradeFrom = flag.String("upgrade-from", "", "the commit of the release from which a fleet is upgraded")

// slotsPerStep outlasts a lease, so that each mix of old and new members has time to go wrong.
const slotsPerStep = 12

func TestARollingUpgradeMissesNoSlot(t *testing.T) {
	if *upgradeFrom == "" {
		t.Skip("it builds a release from the repository's history; run `make upgrade-test`")
	}
	db := startDatabase(t)
	f := fleetrig.New(t, fleetrig.Config{
		Bin:      buildRelease(t, *upgradeFrom),
		Members:  3,
		Meters:   6,
		Gateways: 6,
		NoRatios: true,
		Extra:    db.output(),
	})
	f.Start()
	from := f.NextSlot()

	for _, m := range f.Members {
		f.AwaitSlots(slotsPerStep)
		m.Stop()
		m.Bin = bin
		m.Start()
		testserver.Eventually(t, m.Name+" to take links", func() bool {
			log := m.Log()
			return strings.LastIndex(log, "took links") > strings.LastIndex(log, "msg=collecting")
		})
	}
	to := f.AwaitSlots(slotsPerStep)
	f.AwaitEvenShares(f.Members...)
	f.RequireAllGood(f.Members[0], from, to)

	// What the release stored must get its copies too, and so outlive a disk.
	f.AwaitCopies()
	f.Members[0].LoseDisk()
	f.Members[0].Start()
	f.RequireAllGood(f.Members[0], from, to)
	f.AwaitEvenShares(f.Members...)
	checker{t: t, fleet: f}.check(db, from, to)
}

// buildRelease returns a folder with the programs of a commit.
func buildRelease(t *testing.T, commit string) string {
	source := t.TempDir()
	archive := filepath.Join(t.TempDir(), "release.tar")
	commands := [][]string{
		{"git", "-C", sourceRoot, "archive", "--output", archive, commit},
		{"tar", "-x", "-f", archive, "-C", source},
	}
	for _, args := range commands {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
	}

	releaseBin := t.TempDir()
	must(t, fleetrig.Build(source, releaseBin, nil, plugins...))
	return releaseBin
}
