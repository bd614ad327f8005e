package plant

import (
	"hash/fnv"
	"math"
)

// signal is what a device measures in one second of Unix time.
type signal func(id identity, second int64) float64

// identity is a device's random seed, from which all differences between devices derive.
type identity uint64

func newIdentity(seed uint64, name string) identity {
	h := fnv.New64a()
	h.Write([]byte(name))
	return identity(h.Sum64()).derive(seed)
}

// derive returns an unrelated identity, by the SplitMix64 mixing function. A
// hash, unlike a generator, gives any second's noise without those before it.
func (id identity) derive(n uint64) identity {
	x := uint64(id) + (n+1)*0x9E3779B97F4A7C15
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return identity(x ^ x>>31)
}

// spread returns a number from -1 up to 1 that is fixed for this identity.
func (id identity) spread() float64 { return float64(id>>11)/(1<<52) - 1 }

// angle returns the phase, in radians, of a cycle with this period in seconds. Each identity has its own phase offset.
func (id identity) angle(second, period int64) float64 {
	return 2*math.Pi*float64(second%period)/float64(period) + math.Pi*id.spread()
}

// oscillation is a quantity that swings slowly about a level, with a little noise.
type oscillation struct {
	channel     uint64  // keeps one device's quantities apart
	level       float64 // the mean
	levelSpread float64 // how far the devices' means differ from it
	swing       float64
	period      int64 // seconds
	noise       float64
}

func (o oscillation) at(id identity, second int64) float64 {
	id = id.derive(o.channel)
	return o.level + o.levelSpread*id.derive(0).spread() +
		o.swing*math.Sin(id.angle(second, o.period)) +
		o.noise*id.derive(1).derive(uint64(second)).spread()
}
