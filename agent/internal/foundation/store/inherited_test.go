package store

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestTheLedgerKeepsWhatAMemberInherited(t *testing.T) {
	cases := map[string]func(r *rig){
		"nothing": func(*rig) {},
		"a restore": func(r *rig) {
			restored := r.dir + " restored"
			must(r.t, Backup(r.dir, restored))
			r.dir = restored
		},
		"the ledger's loss": func(r *rig) { must(r.t, sqlite.Remove(r.path(ledger.Schema.File))) },
		"damage": func(r *rig) {
			r.flipBit(ledger.Schema.File, []byte("CREATE TABLE runs"))
			must(r.t, os.RemoveAll(r.path("readings")))
		},
	}
	for name, mishap := range cases {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a := source("a", 10*time.Second)
			r.start(1000)
			must(t, r.Readings.Enroll([]ledger.Enrollment{{Source: a, First: at(1000), Since: at(500)}}))
			r.add(reading(a, 1000, sdk.Good))
			must(t, r.Close())
			if verdict, err := Verify(r.dir); err != nil || len(verdict.Damage) > 0 {
				t.Errorf("verify gives %+v and %v", verdict, err)
			}

			mishap(r)
			r.start(2000)
			must(t, r.Readings.LockLedger(func(l *ledger.Ledger) error {
				isRight := func(p ledger.Period) bool { return p.From.Equal(at(500)) && p.To.Equal(at(1000)) }
				if got := l.Inherited(ledger.KeyOf(a)); len(got) != 1 || !slices.ContainsFunc(got, isRight) {
					t.Errorf("it has inherited %v, want the time from 500 to 1000", got)
				}
				return nil
			}))
		})
	}
}

// A fleet that has stood still for days and is then upgraded has outages that begin before its program was built.
func TestATakersOutageMayBeginBeforeTheProgramWasBuilt(t *testing.T) {
	for since, wantSlots := range map[int]int64{100: 50, 500: 50, 900: 0} {
		r := newRig(t)
		r.options.Guard = &clock.Guard{Earliest: at(800)}
		a := source("a", 10*time.Second)
		r.start(1000)
		must(t, r.Readings.Enroll([]ledger.Enrollment{{Source: a, First: at(1000), Since: at(since)}}))
		r.add(&sdk.Outage{Source: a, From: at(500), To: at(1000), Quality: sdk.BadOutOfService})

		var slots int64
		for _, run := range r.runs(a) {
			slots += run.Slots()
		}
		if slots != wantSlots {
			t.Errorf("if the fleet has had the device since %d, the outage has %d slots, want %d", since, slots, wantSlots)
		}
	}
}
