package deliver

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAReplayOverReadingsThatDamageTookGivesTheTimeFromWhichItIsWhole(t *testing.T) {
	p := newPlant(t, "healthy", "down")
	p.collect(2, "healthy")
	whole := p.Now()
	p.stop()
	p.check(os.Remove(filepath.Join(p.dir, "readings", "0000000001.db")))
	p.start("healthy", "down")
	p.collect(1)

	// The replay lacks the readings, whether or not the output hears of their loss.
	for _, output := range []string{"healthy", "down"} {
		if result := p.replay(output); !result.WholeFrom.Equal(whole) {
			t.Errorf("the replay to %s gives %+v, and is whole from %v", output, result, whole)
		}
	}
}
