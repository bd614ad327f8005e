package fleet

import (
	"encoding/binary"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
)

const (
	// pulseInterval is how often a member sends each other one its pulse, and pulseTimeout how long it waits for the answer.
	pulseInterval = time.Second
	pulseTimeout  = 2 * time.Second
	// silenceTimeout is how long after a member's last pulse the others still leave it the links that it has listed.
	silenceTimeout = leaseTTL
	// fenceTimeout is how long a member sends polls on exclusive links after it was last sure of them. The rest of
	// silenceTimeout, or of the lease, is for the polls in flight.
	fenceTimeout = 3500 * time.Millisecond
	// closeAllowance is the time for closing a link after its last poll.
	closeAllowance = 500 * time.Millisecond

	linkHashBytes = 8
)

// stamp is a time on one member's monotonic clock. Zero is long ago.
type stamp time.Duration

func stampNow() stamp {
	// A machine that has just booted must not take zero for a recent time.
	const longAgo = 24 * time.Hour
	return stamp(clock.Uptime() + longAgo)
}

func (s stamp) add(d time.Duration) stamp { return s + stamp(d) }

// pulse is what members tell each other every second. The answer to a pulse is the receiver's own.
type pulse struct {
	Member  string  `json:"member"`
	Run     string  `json:"run"`
	Contact contact `json:"contact"`
	// Time is the sender's clock.
	Time  time.Time `json:"time"`
	Stamp stamp     `json:"stamp"`
	Echo  echo      `json:"echo"`
	standing
	// Trouble is why the sender cannot use etcd, or "".
	Trouble string `json:"trouble,omitempty"`
	// Alerts are the fleet's alerts that the sender has firing, or has just resolved.
	Alerts []fleetAlert `json:"alerts,omitempty"`

	// Version counts the changes of the sender's standing and links. Links is left out once the receiver has echoed it.
	Version int        `json:"version"`
	Links   *linkLists `json:"links,omitempty"`

	// Progress has, by name, that of the sender and of the members that it no longer hears.
	Progress map[string]datedProgress `json:"progress,omitempty"`
	// Running has the run of each member that may be running, by name. It is only for a receiver without etcd,
	// and only from a sender that has had it from etcd.
	Running map[string]string `json:"running,omitempty"`
}

// standing is what decides between two members that want the same link.
type standing struct {
	// HasEtcd says that the member has a lease, and that its links agree with its claims.
	HasEtcd bool `json:"has_etcd,omitempty"`
	// Revision is the last of etcd's that a member without etcd has acted on.
	Revision int64 `json:"revision,omitempty"`
	// Unfit says that its store cannot be written.
	Unfit bool `json:"unfit,omitempty"`
	// Goodbye says that it has closed all its links, and is stopping.
	Goodbye bool `json:"goodbye,omitempty"`
}

// echo names the last pulse that the sender has had from the receiver. With it the sender
// promises to take none of the links that this pulse listed, for silenceTimeout from then.
type echo struct {
	Run     string `json:"run"`
	Stamp   stamp  `json:"stamp"`
	Version int    `json:"version"`
}

// linkLists is a member's links, each list as a packed linkSet.
type linkLists struct {
	// Polled are those that it polls or is claiming, and Wanted those that it will poll unless another does.
	Polled []byte `json:"polled,omitempty"`
	Wanted []byte `json:"wanted,omitempty"`
}

// datedProgress is a member's progress, with the time at which it was measured.
type datedProgress struct {
	progress
	At time.Time `json:"at"`
}

// linkSet holds the hashes of links.
type linkSet map[uint64]bool

func (s linkSet) add(link string) { s[hash(link)] = true }

func (s linkSet) has(link string) bool { return len(s) > 0 && s[hash(link)] }

func (s linkSet) pack() []byte {
	packed := make([]byte, 0, len(s)*linkHashBytes)
	for h := range s {
		packed = binary.BigEndian.AppendUint64(packed, h)
	}
	return packed
}

func unpackLinks(packed []byte) linkSet {
	s := make(linkSet, len(packed)/linkHashBytes)
	for ; len(packed) >= linkHashBytes; packed = packed[linkHashBytes:] {
		s[binary.BigEndian.Uint64(packed)] = true
	}
	return s
}

// outranks reports whether one member keeps a link that another has too. Whoever has
// seen more of etcd goes by the later claim.
func outranks(name string, own standing, otherName string, other standing) bool {
	switch {
	case own.HasEtcd != other.HasEtcd:
		return own.HasEtcd
	case own.Revision != other.Revision:
		return own.Revision > other.Revision
	}
	return name < otherName
}
