package plant

import (
	"hash/fnv"
	"math"
)

// signal is what a device measures in one second of Unix time.
type signal func(id identity, second int64) float64

// identity is the source of all that differs between two devices.
type identity uint64

func identify(seed uint64, name string) identity {
	h := fnv.New64a()
	h.Write([]byte(name))
	return identity(h.Sum64()).with(seed)
}

// with derives an unrelated identity, by the SplitMix64 mixing function. A
// hash, unlike a generator, gives any second's noise without those before it.
func (id identity) with(n uint64) identity {
	x := uint64(id) + (n+1)*0x9E3779B97F4A7C15
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return identity(x ^ x>>31)
}

// spread returns a number from -1 up to 1 that is fixed for this identity.
func (id identity) spread() float64 { return float64(id>>11)/(1<<52) - 1 }

// angle returns how far a cycle of this many seconds has turned, from a phase of the identity's own.
func (id identity) angle(second, period int64) float64 {
	return 2*math.Pi*float64(second%period)/float64(period) + math.Pi*id.spread()
}

// wander is a quantity that swings slowly about a level, with a little noise.
type wander struct {
	channel      uint64  // keeps one device's quantities apart
	level, among float64 // the mean, and how far devices differ from it
	swing        float64
	period       int64 // seconds
	noise        float64
}

func (w wander) at(id identity, second int64) float64 {
	id = id.with(w.channel)
	return w.level + w.among*id.with(0).spread() +
		w.swing*math.Sin(id.angle(second, w.period)) +
		w.noise*id.with(1).with(uint64(second)).spread()
}
