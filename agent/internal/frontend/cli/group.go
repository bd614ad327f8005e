package cli

// groupBy gathers the items that have the same key, in the order in which the keys first come.
func groupBy[T any, K comparable](items []T, keyOf func(T) K) [][]T {
	var groups [][]T
	indexes := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		index, ok := indexes[key]
		if !ok {
			index = len(groups)
			indexes[key] = index
			groups = append(groups, nil)
		}
		groups[index] = append(groups[index], item)
	}
	return groups
}
