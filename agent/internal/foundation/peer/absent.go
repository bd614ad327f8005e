package peer

import (
	"slices"
	"strings"
	"time"
)

// Absent is a member that has not answered, or a former store that could not be read in full.
type Absent struct {
	Member string `json:"member"`
	Reason string `json:"reason"`
	// Former says that this is about a store which the member once had, or keeps a copy of, and not about its own.
	Former bool `json:"former_store,omitempty"`
	// CopyThrough is set if the answer includes a copy of the store, which has its records up to this time.
	CopyThrough time.Time `json:"copy_through,omitzero"`
}

// Name names the member, or its former store.
func (a Absent) Name() string {
	if a.Former {
		return a.Member + " (a former store)"
	}
	return a.Member
}

// Explanation gives the reason, and says up to when a copy stands in.
func (a Absent) Explanation() string {
	if a.CopyThrough.IsZero() {
		return a.Reason
	}
	return a.Reason + "; a copy of its records up to " + a.CopyThrough.UTC().Format(time.RFC3339) + " is included"
}

// Unreachable lists the members whose records an answer may lack.
type Unreachable []Absent

func (u Unreachable) Error() string {
	var text strings.Builder
	text.WriteString("this lacks the records of members that could not be reached:")
	for _, absent := range u {
		text.WriteString("\n  " + absent.Name() + ": " + absent.Explanation())
	}
	return text.String()
}

// Has reports whether a member itself did not answer.
func (u Unreachable) Has(member string) bool {
	return slices.ContainsFunc(u, func(a Absent) bool { return a.Member == member && !a.Former })
}
