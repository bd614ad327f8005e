package fleet

import (
	"slices"
	"time"
)

// The prefixes of a site's keys. Progress is read only when a member is lost, so it lies outside the watched prefix.
const (
	watchedKeys  = "state/"
	cardKeys     = watchedKeys + "members/"
	aliveKeys    = watchedKeys + "alive/"
	claimKeys    = watchedKeys + "links/"
	alertKeys    = watchedKeys + "alerts/"
	progressKeys = "progress/"
	// forgottenKeys has, for each member that has been forgotten, the value of Joined on its last card.
	forgottenKeys = watchedKeys + "forgotten/"
	// commandKeys has, for each member, when a command last took its store while its agent was not running.
	commandKeys = "commands/"
)

// card is what a member publishes about itself in etcd. It stays when the member stops, so that the others can name a
// member whose records they lack.
type card struct {
	Name string `json:"name"`
	contact
	// Inputs is equal among members whose polled inputs are equal.
	Inputs  string `json:"inputs"`
	Leaving bool   `json:"leaving,omitempty"`
	// Probes says that it takes part in moving links for reachability, and CutOff that it has given some up for that.
	Probes bool `json:"probes,omitempty"`
	CutOff bool `json:"cut_off,omitempty"`
	// PinnedTo lists the members that its pipeline pins links to.
	PinnedTo []string `json:"pinned_to,omitempty"`
	// Unfit says that it should have no share: its store cannot be written, or it keeps dropping out.
	Unfit    bool     `json:"unfit,omitempty"`
	Dropouts dropouts `json:"dropouts,omitzero"`
	// Joined is when it got its lease. It tells a member that was forgotten from one that has joined again since.
	Joined time.Time `json:"joined,omitzero"`

	// revision is etcd's.
	revision int64
}

// presence is the value of a key that is attached to a member's lease, and so exists only while the member runs.
type presence struct {
	// Folder is the id of the member's data folder, and Run the id of this start of the agent.
	Folder string `json:"folder"`
	Run    string `json:"run"`
}

// claim says which member is responsible for a link's slots from a time on.
type claim struct {
	Holder string    `json:"holder"`
	From   time.Time `json:"from"`
	// Released says that the holder has closed the link, and has polled no slot since From.
	Released bool `json:"released,omitempty"`
	// Removed is set in a release of a link that has left the holder's pipeline.
	Removed bool `json:"removed,omitempty"`
	// To is set in a release for the member that has had an answer from the link, and is to take it.
	To string `json:"to,omitempty"`
	// Devices has the hashes of the devices that the holder has on the link.
	// A device that is not among them is new, and has missed nothing.
	Devices []uint32 `json:"devices"`
	// Since has the start of each device's tenure in Unix milliseconds, or 0. See [tenures].
	Since []int64 `json:"since,omitempty"`

	// revision is etcd's, and 0 for a link that has no claim.
	revision int64
}

// progress says how far a member has stored the slots of its links. It covers the links that the member had claimed by
// the etcd revision Revision.
type progress struct {
	Revision int64 `json:"revision"`
	// Due is, for each input, the first slot that some device has no record for.
	Due map[string]time.Time `json:"due"`
	// Written is when it was written to etcd.
	Written time.Time `json:"written,omitzero"`
	// Heard says, in etcd, that the member is in touch with another. Its copy and its pulse then show when it stops.
	Heard bool `json:"heard,omitempty"`
}

// unrecordedFrom returns the time from which the holder of a link may have no records. When in doubt it errs on the
// early side, since a slot must never be left unaccounted for.
func (c claim) unrecordedFrom(inputs []string, p progress) time.Time {
	if c.Released || p.Revision < c.revision {
		return c.From
	}
	var due []time.Time
	for _, input := range inputs {
		if t, ok := p.Due[input]; ok {
			due = append(due, t)
		}
	}
	if len(due) == 0 {
		return c.From
	}
	earliest := slices.MinFunc(due, time.Time.Compare)
	if earliest.After(c.From) {
		return earliest
	}
	return c.From
}

// fleetAlert is an alert about the fleet, as its raiser tells the other members of it.
type fleetAlert struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Summary string `json:"summary,omitempty"`
	Raiser  string `json:"raiser"`
	// Since is part of the id of the alert's events. A member of an earlier version leaves it out.
	Since time.Time `json:"since,omitzero"`
	// Over says, in a pulse, that the alert has been resolved.
	Over bool `json:"over,omitempty"`

	revision int64
}
