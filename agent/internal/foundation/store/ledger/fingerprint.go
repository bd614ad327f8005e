package ledger

import (
	"hash/fnv"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Fingerprint returns a hash of which of the run's slots were not Good, and how. The fingerprints of a run's parts add
// up to that of the whole, so two stores can be compared however they have divided a time. It is not known for a part
// of a counted run.
func (r Run) Fingerprint() (sum uint32, known bool) {
	if r.IsCounted() {
		return r.Mix.Fingerprint, r.Slots() == r.Mix.slots()
	}
	for plain := range r.Unfold() {
		sum += plainFingerprint(plain)
	}
	return sum, true
}

func plainFingerprint(r Run) uint32 {
	if r.Quality == sdk.Good {
		return 0
	}
	hash := fnv.New64a()
	hash.Write([]byte{byte(r.Quality)})
	hash.Write([]byte(r.Points))
	end := r.From.Add(time.Duration(r.Slots()) * r.Interval)
	// Where a run is divided, the end of one part cancels the start of the next.
	return scramble(hash.Sum64()+uint64(end.UnixNano())) - scramble(hash.Sum64()+uint64(r.From.UnixNano()))
}

// scramble is the output function of SplitMix64.
func scramble(x uint64) uint32 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return uint32(x ^ x>>31)
}
