package view

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// checkQuorum refuses a correction that cannot be checked without the unreachable members.
func checkQuorum(made correction.Correction, roster peer.Roster, unreachable peer.Unreachable) error {
	if slices.ContainsFunc(unreachable, func(absent peer.Absent) bool { return needsReadingsOf(made, absent) }) {
		return fmt.Errorf("nothing was recorded, since `%s` is checked against every member's readings, and %s",
			made.Kind, unreachable.Error())
	}

	// Without a majority, two groups of members that cannot reach each other could each scale the same period.
	others := roster.Others()
	members := 1 + len(others)
	absent := slices.DeleteFunc(others, func(member peer.Peer) bool { return !unreachable.Has(member.Name) })
	if 2*len(absent) >= members || roster.AreMembersUnknown() {
		return fmt.Errorf("nothing was recorded, since more than half of the members must answer for a correction, and %s",
			unreachable.Error())
	}
	return nil
}

// needsReadingsOf reports whether the readings that are lacking of a store could make a correction wrong.
func needsReadingsOf(made correction.Correction, absent peer.Absent) bool {
	switch made.Kind {
	case correction.Accept, correction.Dismiss:
		// With other readings, the step could end at another time. A copy that reaches past its end has them.
		return !absent.CopyThrough.After(made.At)
	case correction.Rename:
		// Without the latest readings, two different meters can look like one.
		return true
	}
	return false
}

// describeAbsentReadings names a member whose readings a check lacks, and from when if it had a copy of the earlier ones.
func describeAbsentReadings(absent peer.Absent, zone *time.Location) string {
	if absent.CopyThrough.IsZero() {
		return absent.Member
	}
	return fmt.Sprintf("%s (after %s)", absent.Member, absent.CopyThrough.In(zone).Format(time.DateTime))
}
