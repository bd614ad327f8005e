package fleet

import (
	"hash/fnv"
	"slices"
	"time"
)

// topology lists the links of a pipeline, and what is on each. It does not change once it is made.
type topology struct {
	// inputs is the pipeline's digest, as on a card.
	inputs string
	// since is when the pipeline was loaded.
	since time.Time
	links map[string]*linkContents
}

// linkContents is what is on one link.
type linkContents struct {
	inputs []string
	// devices has a deviceHash for each.
	devices []uint32
}

func newTopology(inputs string, since time.Time) *topology {
	return &topology{inputs: inputs, since: since, links: map[string]*linkContents{}}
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

func (t *topology) has(link string) bool { return t.links[link] != nil }

// deviceHash tells a device from the others on its link, in few bytes.
func deviceHash(input, device string) uint32 { return uint32(hash(input + "\x00" + device)) }

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}
