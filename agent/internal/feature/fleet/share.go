package fleet

import (
	"cmp"
	"slices"
)

// share gives each link to a member, so that no member has two more than another,
// and no link moves unless that takes it. holders has who holds a link now.
//
// Carrying out any part of the result leaves the rest as it is, so members need
// not agree on a moment to act. Both lists are in order.
func share(links, members []string, holders map[string]string) map[string]string {
	owners := make(map[string]string, len(links))
	if len(members) == 0 {
		return owners
	}
	held := make(map[string][]string, len(members))
	for _, link := range links {
		held[holders[link]] = append(held[holders[link]], link)
	}
	least := len(links) / len(members)
	spare := len(links) % len(members)
	room := make([]int, len(members))
	for _, holdsMore := range []bool{true, false} {
		for i, member := range members {
			if len(held[member]) > least != holdsMore {
				continue
			}
			room[i] = least
			if spare > 0 {
				room[i] = least + 1
				spare = spare - 1
			}
		}
	}
	seeds := make([]uint64, len(members))
	for i, member := range members {
		seeds[i] = hash(member)
		own := held[member]
		if len(own) > room[i] {
			slices.SortStableFunc(own, func(a, b string) int { return cmp.Compare(affinity(hash(b), seeds[i]), affinity(hash(a), seeds[i])) })
			own = own[:room[i]]
		}
		for _, link := range own {
			owners[link] = member
		}
		room[i] -= len(own)
	}
	for _, link := range links {
		if owners[link] != "" {
			continue
		}
		best := -1
		seed := hash(link)
		for i := range members {
			if room[i] > 0 && (best < 0 || affinity(seed, seeds[i]) > affinity(seed, seeds[best])) {
				best = i
			}
		}
		owners[link] = members[best]
		room[best] = room[best] - 1
	}
	return owners
}

// affinity ranks the pairs of a link and a member at random, and always alike. So
// a member that returns gets mostly its own links back, and their history stays in one store.
func affinity(link, member uint64) uint64 {
	x := link ^ member
	for range 2 {
		x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	}
	return x
}
