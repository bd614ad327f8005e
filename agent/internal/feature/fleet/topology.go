package fleet

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// topology lists the links of a pipeline, and what is on each. It does not change once it is made.
type topology struct {
	// inputs is the pipeline's digest, as on a card.
	inputs string
	// since is when the pipeline was loaded.
	since time.Time
	links map[string]*linkContents
	// pins has the member of each link that is pinned.
	pins map[string]string
	// linkOf has the link of each device.
	linkOf map[*sdk.Source]string
}

// linkContents is what is on one link.
type linkContents struct {
	inputs []string
	// devices has a deviceHash for each.
	devices []uint32
	// exclusive says that its values would be wrong if two members polled it.
	exclusive bool
	// timeout is the longest that one of its polls can take, on a new connection.
	timeout time.Duration
	// interval is the shortest of its devices.
	interval time.Duration
	// settings has the devices themselves.
	settings []*ownership.Device
	// isLocal is set for a pinned link that is part of its member's machine.
	isLocal bool
}

func newTopology(inputs string, since time.Time) *topology {
	return &topology{
		inputs: inputs,
		since:  since,
		links:  map[string]*linkContents{},
		pins:   map[string]string{},
		linkOf: map[*sdk.Source]string{},
	}
}

// add puts a device on a link.
func (t *topology) add(link, input, device string) {
	contents := t.links[link]
	if contents == nil {
		contents = &linkContents{}
		t.links[link] = contents
	}
	contents.devices = append(contents.devices, deviceHash(input, device))
	if !slices.Contains(contents.inputs, input) {
		contents.inputs = append(contents.inputs, input)
	}
}

// addDevice puts a device of the pipeline on its link.
func (t *topology) addDevice(d *ownership.Device) {
	link := ownership.LinkOf(d.Device)
	t.add(link, d.Source.Input, d.Source.Device)
	contents := t.links[link]
	contents.settings = append(contents.settings, d)
	contents.exclusive = contents.exclusive || !d.MatchesAnswers && !d.Pin.Local
	contents.timeout = max(contents.timeout, fullTimeout(d))
	contents.interval = min(cmp.Or(contents.interval, d.Source.Interval), d.Source.Interval)
	t.linkOf[d.Source] = link
	if d.Pin.Member != "" {
		t.pins[link] = d.Pin.Member
		contents.isLocal = d.Pin.Local
	}
}

// allows reports whether a member may poll a link, as far as pins go.
func (t *topology) allows(link, member string) bool {
	return t.pins[link] == "" || t.pins[link] == member
}

// withoutEtcd returns the links that a member polls when it cannot ask etcd: those of its fallback links that no pin
// keeps it from, and those that are part of its own machine.
func (t *topology) withoutEtcd(fallback map[string]bool, member string) []string {
	links := slices.DeleteFunc(slices.Collect(maps.Keys(fallback)), func(link string) bool { return !t.allows(link, member) })
	for link, pinnedTo := range t.pins {
		if pinnedTo == member && t.links[link].isLocal && !fallback[link] {
			links = append(links, link)
		}
	}
	return links
}

// pinnedTo lists the members that links are pinned to, in order.
func (t *topology) pinnedTo() []string {
	return slices.Compact(slices.Sorted(maps.Values(t.pins)))
}

func (t *topology) has(link string) bool { return t.links[link] != nil }

// deviceHash tells a device from the others on its link, in few bytes.
func deviceHash(input, device string) uint32 { return uint32(hash(input + "\x00" + device)) }

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}
