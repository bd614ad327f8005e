//go:build linux

package fleetrig

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/relay"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// Token is the `token` of every member.
const Token = "a-token-for-the-fleet"

// Config says what a fleet is made of.
type Config struct {
	// Bin is the folder of the programs. See [Build].
	Bin string
	// Members are named a, b, c and so on.
	Members int
	// Meters each have a Modbus TCP link, in the input "meters". Logged ones keep a log too, in the input "logged".
	Meters, Logged int
	// Gateways are transparent RTU gateways with a meter each, in the input "serial".
	Gateways int
	// NoRatios gives all meters the same counter, for a release that has no `multiplier`.
	NoRatios bool
	// Interval is a second by default.
	Interval time.Duration
	// Extra is added at the end of every member's pipeline, and Fleet to its [fleet] table.
	Extra, Fleet string
	// EtcdArgs are further arguments of the etcd nodes.
	EtcdArgs []string
}

// Fleet is the members, and all that they use.
type Fleet struct {
	Config  Config
	Etcd    *testserver.EtcdCluster
	Members []*Member
	Meters  []*Meter

	t testing.TB
	// etcdRelays has the members' way to each node.
	etcdRelays []*relay.Relay
}

// New starts etcd and the meters, and writes the members' pipelines. It starts no member.
// All of it ends with the test, which then prints the end of each member's log if it has failed.
func New(t testing.TB, config Config) *Fleet {
	t.Helper()
	config.Interval = cmp.Or(config.Interval, time.Second)
	f := &Fleet{Config: config, Etcd: testserver.EtcdNodes(t, config.EtcdArgs...), t: t}
	for _, address := range f.Etcd.Addresses() {
		f.etcdRelays = append(f.etcdRelays, f.newRelay(address))
	}
	f.startMeters()
	for i := range config.Members {
		f.AddMember(string(rune('a' + i)))
	}
	return f
}

func (f *Fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *Fleet) newRelay(target string) *relay.Relay {
	r, err := relay.Start(testserver.FreeAddress(f.t), target)
	f.must(err)
	f.t.Cleanup(r.Close)
	return r
}

// Start starts the members that are not running, and waits until they share the links evenly and poll every meter.
func (f *Fleet) Start() {
	f.t.Helper()
	for _, m := range f.Members {
		if !m.IsRunning() {
			m.Start()
		}
	}
	f.AwaitEvenShares(f.Members...)
}

// Others returns the members but for one.
func (f *Fleet) Others(m *Member) []*Member {
	return slices.DeleteFunc(slices.Clone(f.Members), func(other *Member) bool { return other == m })
}

// AwaitEvenShares waits until these members hold all meters, each as many as the next to within one, and have polled them.
func (f *Fleet) AwaitEvenShares(members ...*Member) {
	f.t.Helper()
	testserver.Eventually(f.t, "even shares", func() bool {
		holders := members[0].Holders()
		shares := make([]int, len(members))
		for _, meter := range f.Meters {
			i := slices.IndexFunc(members, func(m *Member) bool { return m.Name == holders[meter.Name] })
			if i < 0 {
				time.Sleep(statusPause)
				return false
			}
			shares[i]++
		}
		return slices.Max(shares)-slices.Min(shares) <= 1
	})
}

// NextSlot returns the first slot that has not begun.
func (f *Fleet) NextSlot() time.Time {
	return time.Now().Truncate(f.Config.Interval).Add(f.Config.Interval).UTC()
}

// AwaitSlots waits until so many more slots have begun and ended, and returns the end of the last.
func (f *Fleet) AwaitSlots(n int) time.Time {
	end := f.NextSlot().Add(time.Duration(n) * f.Config.Interval)
	time.Sleep(time.Until(end))
	return end
}

// Heal ends every cut, those among etcd's nodes too.
func (f *Fleet) Heal() {
	f.Etcd.Heal()
	for _, m := range f.Members {
		m.Heal()
	}
}
