package gaps

import (
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Lapse is slots for which an agent has no record yet, since they may have been another's.
type Lapse struct {
	Key ledger.Key
	Run ledger.Run
}

// Lapsed returns a track for each lapse in the period. What any agent has polled then counts in its stead.
func Lapsed(lapses []Lapse, query completeness.Query) []completeness.Track {
	var tracks []completeness.Track
	for _, lapse := range lapses {
		track := query.TrackOf(lapse.Key, []ledger.Run{lapse.Run})
		if len(track.Stretches) > 0 && query.Concerns(lapse.Key) {
			tracks = append(tracks, track)
		}
	}
	return tracks
}
