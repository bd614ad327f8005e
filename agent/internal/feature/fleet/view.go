// Package fleet shares a site's links among agents, through etcd.
//
// The decisions are pure: [View.moves] says what one member does about what etcd
// holds. [Member] carries them out, and etcd.go does the talking. docs/fleet.md
// gives the rules and the keys.
package fleet

import (
	"hash/fnv"
	"maps"
	"slices"
	"time"
)

// Card is what a member says of itself. It stays when the member goes, so that
// the others can name a member whose records they lack.
type Card struct {
	Name string `json:"name"`
	Contact
	// Inputs is equal among members whose polled inputs are.
	Inputs  string `json:"inputs"`
	Leaving bool   `json:"leaving,omitempty"`
	// Unfit says that its store cannot be written, so that nothing it polls is delivered.
	Unfit bool `json:"unfit,omitempty"`
	// Time is the member's clock as it wrote the card.
	Time time.Time `json:"time"`
	// Behind is by at least how much its clock is behind other members'.
	Behind map[string]time.Duration `json:"behind,omitempty"`
}

// presence is the key that lives on a member's lease.
type presence struct {
	Folder string `json:"folder"` // tells one data folder from another
	Run    string `json:"run"`    // and one start from another
}

// claim says who answers for a link's slots from a time on.
type claim struct {
	Holder string    `json:"holder"`
	From   time.Time `json:"from"`
	// Released says that the holder has closed the link, and polled no slot since From.
	Released bool `json:"released,omitempty"`
	// Devices are those that the holder has on the link. Another has missed nothing.
	Devices []uint32 `json:"devices"`

	revision int64 // etcd's, and 0 for a link that has no claim
}

// progress says how far a member has stored the slots of the links that it had taken by a revision.
type progress struct {
	Revision int64 `json:"revision"`
	// Due is, for each input, the first slot that some device has no record for.
	Due map[string]time.Time `json:"due"`
}

// unanswered returns the time from which the holder of a link may have no
// records. It errs toward the past, since a slot must never be left unaccounted for.
func (c claim) unanswered(inputs []string, p progress) time.Time {
	var due []time.Time
	for _, input := range inputs {
		if t, known := p.Due[input]; known {
			due = append(due, t)
		}
	}
	if c.Released || p.Revision < c.revision || len(due) == 0 {
		return c.From
	}
	return slices.MaxFunc([]time.Time{c.From, slices.MinFunc(due, time.Time.Compare)}, time.Time.Compare)
}

// Chart is a pipeline's links.
type Chart struct {
	Inputs string // as on a [Card]
	Since  time.Time
	Links  map[string]*Link
}

// Link is what is on one link.
type Link struct {
	Inputs  []string
	Devices []uint32 // by [Mark]
}

// Add puts a device on a link.
func (c *Chart) Add(link, input, device string) {
	if c.Links[link] == nil {
		c.Links[link] = &Link{}
	}
	l := c.Links[link]
	l.Devices = append(l.Devices, Mark(input, device))
	if !slices.Contains(l.Inputs, input) {
		l.Inputs = append(l.Inputs, input)
	}
}

// Mark tells a device from the others on its link, in few bytes.
func Mark(input, device string) uint32 { return uint32(hash(input + "\x00" + device)) }

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

// View is what etcd holds of a site.
type View struct {
	cards  map[string]Card
	alive  map[string]presence
	claims map[string]claim
	raised map[string]Concern
}

func newView() *View {
	return &View{
		cards:  map[string]Card{},
		alive:  map[string]presence{},
		claims: map[string]claim{},
		raised: map[string]Concern{},
	}
}

func (v *View) isAlive(member string) bool {
	_, alive := v.alive[member]
	return alive
}

// staying lists the members that can be given links, in order.
func (v *View) staying() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.alive)), func(name string) bool { return v.cards[name].Leaving })
}

// stands reports whether a claim is that of a member that runs.
func (v *View) stands(c claim) bool { return !c.Released && v.isAlive(c.Holder) }

// formerClaims returns, by device, its last claim among the links that a chart no longer has.
func (v *View) formerClaims(chart *Chart) map[uint32]claim {
	former := map[uint32]claim{}
	for link, c := range v.claims {
		for i := 0; i < len(c.Devices) && chart.Links[link] == nil; i++ {
			if other, known := former[c.Devices[i]]; !known || v.stands(c) || !v.stands(other) && c.From.After(other.From) {
				former[c.Devices[i]] = c
			}
		}
	}
	return former
}

func (v *View) holder(link string) (member string, known bool) {
	c, known := v.claims[link]
	if !v.stands(c) {
		return "", known
	}
	return c.Holder, true
}

// Roster is the fleet as one member last saw it.
type Roster struct {
	Site, Self string
	// Trouble is why etcd cannot be used. The rest is then as old as that.
	Trouble string
	Peers   []Peer // with itself
}

// Others returns the members but this one.
func (r Roster) Others() []Peer {
	return slices.DeleteFunc(slices.Clone(r.Peers), func(p Peer) bool { return p.Name == r.Self })
}

// Peer is a member as the others see it.
type Peer struct {
	Card
	Alive bool `json:"alive"`
	Links int  `json:"links"`
}

// peers lists every member that has ever joined and has not been forgotten, by name.
func (v *View) peers() []Peer {
	links := map[string]int{}
	for _, c := range v.claims {
		if !c.Released {
			links[c.Holder]++
		}
	}
	var peers []Peer
	for _, name := range slices.Sorted(maps.Keys(v.cards)) {
		peers = append(peers, Peer{v.cards[name], v.isAlive(name), links[name]})
	}
	return peers
}
