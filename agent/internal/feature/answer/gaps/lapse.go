package gaps

import (
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Lapse is slots for which an agent has written no record yet, because another agent may have polled them.
type Lapse struct {
	Key ledger.Key
	Run ledger.Run
}

// Lapsed returns a track for each lapse in the period. When the tracks are merged, any agent's readings of those slots
// replace the lapse.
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
