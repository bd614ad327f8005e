package fleet

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/coverage"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func waitForB(source *sdk.Source, from time.Time) *sdk.Outage {
	return &sdk.Outage{Source: source, From: from, To: time.Now(), Quality: sdk.BadOutOfService, Reason: pinAbsenceReason("b")}
}

// dueOnRoll returns the slot that is due of a device, or the zero time if it is not on the roll.
func (s *site) dueOnRoll(t *testing.T, source *sdk.Source) time.Time {
	var due time.Time
	must(t, s.local.store.Readings.LockLedger(func(l *ledger.Ledger) error {
		state, err := l.State(ledger.KeyOf(source), time.Now())
		if state != nil {
			due = state.Due
		}
		return err
	}))
	return due
}

func TestTheSlotsOfADeviceThatWaitsForItsMemberAreStored(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		got := runSite(t, dir, testLink, func(s *site) {
			source := s.sources[0]
			from := ago(100)
			other := &coveragePeer{answer: &coverage.Answer{Copies: recordedTracks(source, ago(200), ago(30))}}
			pins := &pinRecorder{
				recorder: &recorder{local: s.local, peers: other, dataDir: dir},
				missed:   func() []*sdk.Outage { return []*sdk.Outage{waitForB(source, from)} },
			}
			ctx, cancel := context.WithTimeout(t.Context(), 72*time.Second)
			defer cancel()
			pins.run(ctx)
			if due := s.dueOnRoll(t, source); !due.Equal(time.Now()) {
				t.Errorf("after the stop, the roll has the device due at %v", due)
			}

			pins.store(t.Context(), nil, time.Second)
			if due := s.dueOnRoll(t, source); !due.IsZero() {
				t.Errorf("once its member polls it, the roll has the device due at %v", due)
			}
		})
		want := []string{"102 BadOutOfService"}
		if !slices.Equal(got, want) {
			t.Errorf("%q, want %q", got, want)
		}
	})
}

func TestAWaitThatAnotherHasStoredIsStoredAgainOnlyForBackfill(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		runSite(t, dir, testLink, func(s *site) {
			wait := waitForB(s.sources[0], ago(100))
			must(t, s.local.store.Readings.Append([]sdk.Record{wait}))
			outage := &uncheckedOutage{Outage: wait}
			outages := []*uncheckedOutage{outage}
			answers := []coverage.Answer{coverage.Read(s.local.store, dir, nil, coverage.NewRequest(extentOf(outages)), time.Now())}
			if parts := unpolledParts(outages, answers); len(parts) != 0 {
				t.Errorf("a device without a log gets %v", parts)
			}
			outage.canBeFilled = true
			if parts := unpolledParts(outages, answers); len(parts) != 1 {
				t.Errorf("a device with a log gets %v", parts)
			}
		})
	})
}

func TestAPinsMemberStoresItsDowntimeFromBeforeEtcdWasWiped(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		got := runSite(t, dir, testLink, func(s *site) {
			source := s.sources[0]
			s.local.current.pins[testLink] = "a"
			s.local.tenures.begin(source, ago(100))
			s.local.unrecordedSince[ledger.KeyOf(source)] = ago(17)
			s.takeAfter(ago(10), false)
			r := &recorder{local: s.local, peers: &coveragePeer{}, dataDir: dir}
			r.recordUnpolled(t.Context(), checkTimeout, false)
		})
		if want := []string{"17 BadOutOfService"}; !slices.Equal(got, want) {
			t.Errorf("%q, want %q", got, want)
		}
	})
}
