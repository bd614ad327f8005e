package store

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The flag Joined shares a column with another field. Without the flag, the time in which a device was off the roll
// could be mistaken for missing rows.
func TestTheLedgerKeepsWhenADeviceJoined(t *testing.T) {
	cases := map[string]func(r *rig){
		"nothing": func(*rig) {},
		"a restore": func(r *rig) {
			restored := r.dir + " restored"
			must(r.t, Backup(r.dir, restored))
			r.dir = restored
		},
		"the ledger's loss": func(r *rig) { must(r.t, sqlite.Remove(r.path(ledger.Schema.File))) },
		// With the segments gone, only the salvaged rows can have the flags.
		"damage": func(r *rig) {
			r.flipBit(ledger.Schema.File, []byte("CREATE TABLE runs"))
			must(r.t, os.RemoveAll(r.path("readings")))
		},
	}
	for name, mishap := range cases {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a := source("a", 10*time.Second)
			b := source("b", 10*time.Second)
			var want []int
			for i, quality := range []sdk.Quality{sdk.Good, sdk.BadDataLost, sdk.Good} {
				first := r.start(1000*i, a)[0]
				want = append(want, first)
				if quality == sdk.Good {
					r.add(reading(a, first, quality))
				} else {
					r.add(&sdk.Outage{Source: a, From: at(first), To: at(first + 10), Quality: quality})
				}
				must(t, r.Close())
				r.start(1000*i+10, b)
				must(t, r.Close())
			}
			if verdict, err := Verify(r.dir); err != nil || len(verdict.Damage) > 0 {
				t.Errorf("verify gives %+v and %v", verdict, err)
			}
			mishap(r)
			r.start(5000, b)
			var got []int
			for _, run := range r.runs(a) {
				if run.Joined {
					got = append(got, seconds(run.From))
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("it joined at %v, want %v", got, want)
			}
		})
	}
}
