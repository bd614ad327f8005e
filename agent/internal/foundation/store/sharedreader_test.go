package store

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// queryShared describes the records that the shared reader finds.
func queryShared(r *rig, from, to int, device string) (found []string) {
	r.t.Helper()
	must(r.t, r.QueryReadings(queryOf(from, to, device), func(record sdk.Record) error {
		found = append(found, describe(record))
		return nil
	}))
	return found
}

func TestAReaderThatIsKeptFindsTheLatestRevisionsInOrderAsTheStoreGrows(t *testing.T) {
	const devices, slots = 6, 900
	r := newRig(t)
	r.start(slots) // With no device on the roll, each segment's list of devices grows.
	random := rand.New(rand.NewPCG(1, 2))
	var revisions [devices][slots]int

	for round := range 40 {
		device := random.IntN(devices)
		s := source(fmt.Sprint("d", device), time.Second)
		var records []sdk.Record
		for slot := random.IntN(slots); slot < slots && len(records) < 400; slot++ {
			revisions[device][slot]++
			imported := reading(s, slot, sdk.Good)
			imported.Revision = revisions[device][slot]
			records = append(records, imported)
		}
		r.add(records...)
		if round%9 == 0 {
			must(t, r.Readings.Rotate())
		}

		from := random.IntN(slots)
		selected := []string{"", s.Device}[round%2]
		var want []string
		for slot := from; slot < slots; slot++ {
			for i := range devices {
				if revisions[i][slot] > 0 && (selected == "" || i == device) {
					want = append(want, fmt.Sprintf("d%d %d r%d Good", i, slot, revisions[i][slot]))
				}
			}
		}
		if diff := cmp.Diff(want, queryShared(r, from, slots, selected)); diff != "" {
			t.Fatalf("round %d (-want +got):\n%s", round, diff)
		}
	}
}

func TestAReaderThatIsKeptHasDamageRepaired(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.start(0, a)
	r.add(reading(a, 0, sdk.Good))
	queryShared(r, 0, 10, "")
	queryShared(r, 0, 10, "")

	r.add(reading(a, 1, sdk.Good))
	_, err := r.segment().DB.Exec("UPDATE batches SET last_slot = 0 WHERE seq_end = 2")
	must(t, err)
	queryShared(r, 1, 10, "")
	r.awaitRepairs()
	if losses := r.Losses(); len(losses) != 1 {
		t.Errorf("the losses are %+v", losses)
	}
}
