package fleet

import (
	"cmp"
	"slices"
)

// assignLinks gives each link to a member, so that no member has two more than another,
// and no link moves unless that is needed. holders says who holds each link now.
// Both lists must be in order.
//
// Carrying out a part of the result and computing it again gives the same result, so the members need not agree on a
// moment to act.
func assignLinks(links, members []string, holders map[string]string) map[string]string {
	owners := make(map[string]string, len(links))
	if len(members) == 0 {
		return owners
	}
	held := make(map[string][]string, len(members))
	for _, link := range links {
		held[holders[link]] = append(held[holders[link]], link)
	}
	room := evenShares(len(links), members, held)

	// Each member keeps as many of its links as it has room for.
	memberHashes := make([]uint64, len(members))
	for i, member := range members {
		memberHashes[i] = hash(member)
		kept := closestLinks(held[member], memberHashes[i], room[i])
		for _, link := range kept {
			owners[link] = member
		}
		room[i] -= len(kept)
	}

	// The other links go to members that still have room.
	for _, link := range links {
		if owners[link] != "" {
			continue
		}
		chosen := closestMember(hash(link), memberHashes, room)
		owners[link] = members[chosen]
		room[chosen]--
	}
	return owners
}

// evenShares returns how many links each member gets. When they do not divide evenly, the
// members that already hold more than the smaller share come first for the larger one.
func evenShares(links int, members []string, held map[string][]string) []int {
	smaller := links / len(members)
	leftOver := links % len(members)
	shares := make([]int, len(members))
	var holdMore, others []int
	for i, member := range members {
		shares[i] = smaller
		if len(held[member]) > smaller {
			holdMore = append(holdMore, i)
		} else {
			others = append(others, i)
		}
	}
	for _, i := range slices.Concat(holdMore, others)[:leftOver] {
		shares[i]++
	}
	return shares
}

// closestLinks returns the n links with the highest affinity to a member. It may reorder links.
func closestLinks(links []string, member uint64, n int) []string {
	if len(links) <= n {
		return links
	}
	slices.SortStableFunc(links, func(a, b string) int {
		return cmp.Compare(affinity(hash(b), member), affinity(hash(a), member))
	})
	return links[:n]
}

// closestMember returns the index of the member that has room and the highest affinity to a link.
func closestMember(link uint64, members []uint64, room []int) int {
	best := -1
	for i, member := range members {
		if room[i] == 0 {
			continue
		}
		if best < 0 || affinity(link, member) > affinity(link, members[best]) {
			best = i
		}
	}
	return best
}

// affinity is a pseudo-random score for a link and a member, which is the same on every member. So a member that
// returns gets mostly its own links back, and their history stays in one store.
func affinity(link, member uint64) uint64 {
	// This is 2^64 divided by the golden ratio, which mixes the bits well.
	const multiplier = 0x9e3779b97f4a7c15
	x := link ^ member
	for range 2 {
		x = (x ^ x>>32) * multiplier
	}
	return x
}
