package fleet

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestALinkThatIsNeverIdleDoesNotHoldUpTheOthers(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		runSite(t, dir, testLink, func(s *site) {
			s.take(time.Time{})
			links := []string{testLink}
			must(t, s.Lend(t.Context(), 0, time.Hour, true, func(time.Duration) error {
				if busy := (fencedLinks{s.local}).disconnect(t.Context(), links); !slices.Equal(busy, links) {
					t.Errorf("while the link is in use, %v are busy", busy)
				}
				return nil
			}))
			if busy := (fencedLinks{s.local}).disconnect(t.Context(), links); len(busy) > 0 {
				t.Errorf("afterwards, %v are busy", busy)
			}
		})
	})
}
