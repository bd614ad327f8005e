package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/history"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// printFleet prints the members that a status lists. It prints nothing for an agent that is in no fleet.
func printFleet(w io.Writer, fleet *view.FleetStatus) error {
	if fleet == nil {
		return nil
	}
	scope := "the whole fleet's"
	if slices.ContainsFunc(fleet.Members, func(m view.MemberStatus) bool { return m.Unreachable != "" }) {
		scope = "only those of the members that answer"
	}
	if fleet.EtcdFailure != "" && len(fleet.Members) == 0 {
		scope = "only its own, since it does not know the other members yet"
	}
	fmt.Fprintf(w, "\nThis is the member %s of a fleet. The devices below are %s.\n", fleet.Member, scope)
	if fleet.EtcdFailure != "" {
		fmt.Fprintf(w, "It cannot use etcd, so no link changes hands: %s\n", text.Printable(fleet.EtcdFailure))
	}
	if len(fleet.Members) == 0 {
		return nil
	}

	t := text.NewTable(w, "MEMBER", "ADDRESS", "IN ETCD", "LINKS", "INPUTS", "NOTE")
	for _, member := range fleet.Members {
		if fleet.EtcdFailure != "" {
			t.Row(member.Name, member.URL, "-", "-", "-", memberNote(member))
			continue
		}
		presence := "gone"
		if member.Alive {
			presence = "alive"
		}
		t.Row(member.Name, member.URL, presence, member.Links, member.Inputs, memberNote(member))
	}
	return t.Flush()
}

// memberNote says what is wrong with another member, if anything is.
func memberNote(member view.MemberStatus) string {
	if member.Unreachable != "" {
		return "cannot be reached: " + member.Unreachable
	}
	if member.Status == nil {
		return ""
	}
	for _, output := range member.Status.Outputs {
		if output.Failure != "" {
			return fmt.Sprintf("its output %s is failing: %s", output.Name, output.Failure)
		}
	}
	if !member.Status.Fine() {
		return "not all is well; run `rollcall status` there"
	}
	return ""
}

// printCopies prints a row for each copy of each store.
func printCopies(w io.Writer, fleet *view.FleetStatus, zone *time.Location) error {
	if fleet == nil || len(fleet.Stores) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := text.NewTable(w, "STORE OF", "ID", "COPY ON", "UP TO", "BEHIND", "NOTE")
	for _, store := range fleet.Stores {
		origin := cmp.Or(store.Member, "unknown")
		if store.Former {
			origin += " (former)"
		}
		id := cmp.Or(store.Store, "-")
		if len(store.Copies) == 0 {
			t.Row(origin, id, "none", "-", "-", "no member that answers has a copy")
		}
		for _, kept := range store.Copies {
			if kept.Through.IsZero() {
				t.Row(origin, id, kept.Member, "-", "-", copyNote(kept))
				continue
			}
			behind := time.Duration(kept.BehindSeconds * float64(time.Second)).Round(time.Second)
			t.Row(origin, id, kept.Member, text.TimeToSecond(kept.Through, zone), behind, copyNote(kept))
		}
	}
	return t.Flush()
}

func copyNote(kept history.CopyStatus) string {
	switch {
	case kept.Failure != "":
		return "failing: " + kept.Failure
	case kept.Seeding:
		return "being made; " + humanize.Bytes(uint64(kept.SeededBytes)) + " so far"
	case kept.Damaged:
		return "damaged"
	case kept.Surplus:
		return "not needed, and will be removed"
	}
	return ""
}
