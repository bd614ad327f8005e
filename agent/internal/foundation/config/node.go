package config

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// node is a value as the user wrote it, in TOML or in a device list, with its place.
type node struct {
	location
	offset int    // orders the nodes of one file
	column string // the header above a cell of a device list

	fields map[string]*node // not nil in a table
	items  []*node          // not nil in a list
	scalar any

	// refused is set once a mistake has been reported for the value.
	refused bool
	// reportedMissing lists keys whose absence from a table has been reported, perhaps as a typo.
	reportedMissing []string
}

func (n *node) isTable() bool { return n.fields != nil }
func (n *node) isList() bool  { return n.items != nil }

func (n *node) isListOfTables() bool {
	return n.isList() && !slices.ContainsFunc(n.items, func(item *node) bool { return !item.isTable() })
}

// has reports whether the user gave the key, even with a value that is refused.
func (n *node) has(key string) bool { return n.fields[key] != nil }

func (n *node) markReportedMissing(key string) {
	n.reportedMissing = append(n.reportedMissing, key)
}

// keys lists a table's keys in the order of the file.
func (n *node) keys() []string {
	return slices.SortedFunc(maps.Keys(n.fields), func(a, b string) int {
		return cmp.Compare(n.fields[a].offset, n.fields[b].offset)
	})
}

// mentions reports whether the user gave the key, or a mistake has already reported it as missing or misspelled.
func (n *node) mentions(key string) bool {
	return n.has(key) || slices.Contains(n.reportedMissing, key)
}

// isRefused reports whether a mistake has been reported for the key.
func (n *node) isRefused(key string) bool {
	if field := n.fields[key]; field != nil {
		return field.refused
	}
	return slices.Contains(n.reportedMissing, key)
}

// kind names the value's type without showing the value, which may be a secret.
func (n *node) kind() string {
	switch n.scalar.(type) {
	case string:
		return "a string"
	case int64:
		return "a whole number"
	case float64:
		return "a decimal number"
	case bool:
		return "true or false"
	case time.Time:
		return "a date or time"
	}
	if n.isList() {
		return "a list"
	}
	return "a table"
}
