package engine_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyThePartOfAGapWithinTheWindowIsBeingFetched(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dir, time.Minute, time.Minute)
		w.settings.Window = time.Hour
		w.collect(func(*testAgent) {
			time.Sleep(30 * time.Second)
			w.cutFor(3 * time.Hour)
			got := outlooks(w.gaps().Devices[0])
			if !slices.Equal(got, []string{"120 BadNoCommunication too old", "60 BadNoCommunication being fetched"}) {
				t.Errorf("the gaps are %q", got)
			}
		})
	})
}
