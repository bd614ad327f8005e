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

// String says what is lacking and why.
func (a Absent) String() string {
	text := a.Member
	if a.Former {
		text += " (a former store)"
	}
	text += ": " + a.Reason
	if !a.CopyThrough.IsZero() {
		text += "; a copy of its records up to " + a.CopyThrough.UTC().Format(time.RFC3339) + " is included"
	}
	return text
}

// Unreachable lists the members whose records an answer may lack.
type Unreachable []Absent

func (u Unreachable) Error() string {
	var text strings.Builder
	text.WriteString("this lacks the records of members that could not be reached:")
	for _, absent := range u {
		text.WriteString("\n  " + absent.String())
	}
	return text.String()
}

// Has reports whether a member itself did not answer.
func (u Unreachable) Has(member string) bool {
	return slices.ContainsFunc(u, func(a Absent) bool { return a.Member == member && !a.Former })
}
