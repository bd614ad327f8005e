package fleet

import "slices"

// sharing is what is to be shared out among the members with the same inputs.
type sharing struct {
	view    *view
	links   []string
	holders map[string]string
	// staying lists the members that are not about to stop, and candidates those of them that should have a share.
	staying, candidates []string
}

// followsProofs reports whether every running member knows how links move for reachability. One that does not would work
// out other owners, and a link could then wait for two members that each leave it to the other.
func (v *view) followsProofs() bool {
	for name := range v.alive {
		if !v.cards[name].Probes {
			return false
		}
	}
	return true
}

// needsProofs reports whether some member is known not to reach every link. A link that is moved blindly could then
// lose slots.
func (s sharing) needsProofs() bool {
	return slices.ContainsFunc(s.staying, s.isCutOff) && s.view.followsProofs()
}

func (s sharing) isCutOff(member string) bool { return s.view.cards[member].CutOff }

// assignByProof leaves each link with its holder, unless another member has had an answer from it. A link that needs a
// new holder goes to a member that is not cut off, if there is one. wanted says how many of its links this member should
// offer to each other one, for the shares to be even.
func (s sharing) assignByProof(self selfState) (owners map[string]string, wanted map[string]int) {
	for _, link := range s.links {
		if c := s.view.claims[link]; s.holders[link] == "" && c.Released && slices.Contains(s.staying, c.To) {
			s.holders[link] = c.To
		}
	}
	receivers := slices.DeleteFunc(slices.Clone(s.candidates), s.isCutOff)
	keepers := s.candidates
	if len(receivers) == 0 {
		// Even an unfit member then keeps its links, since it may be the only one that reaches them.
		receivers = s.candidates
		keepers = s.staying
	}
	withReceivers := slices.DeleteFunc(slices.Clone(s.links), func(link string) bool {
		return slices.Contains(keepers, s.holders[link]) && !slices.Contains(receivers, s.holders[link])
	})
	amongReceivers := assignLinks(withReceivers, receivers, s.holders)
	amongAll := assignLinks(s.links, s.candidates, s.holders)

	owners = make(map[string]string, len(s.links))
	wanted = map[string]int{}
	for _, link := range s.links {
		holder := s.holders[link]
		owners[link] = holder
		switch {
		case !slices.Contains(keepers, holder):
			owners[link] = amongReceivers[link]
		case holder != self.name:
		case slices.Contains(s.staying, self.provenBy[link]):
			owners[link] = self.provenBy[link]
		default:
			s.countWanted(wanted, amongAll[link], amongReceivers[link])
		}
	}
	delete(wanted, self.name)
	return owners, wanted
}

// countWanted counts one of this member's links for the members that even shares would give it to. Those that are not cut
// off also even out among themselves, since one that is may never take its share.
func (s sharing) countWanted(wanted map[string]int, amongAll, amongReceivers string) {
	if amongReceivers != "" {
		wanted[amongReceivers]++
	}
	if amongAll != amongReceivers && (amongReceivers == "" || s.isCutOff(amongAll)) {
		wanted[amongAll]++
	}
}
