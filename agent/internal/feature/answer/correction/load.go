package correction

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// Lost lists the corrections that were lost to damage, of which only the ids and the devices are known. It is an error
// until each is undone, since figures made without them would be wrong and look right.
type Lost []Correction

func (l Lost) Error() string {
	text := "damage to events.db has taken these corrections, so figures would be wrong:"
	for _, c := range l {
		text += fmt.Sprintf("\n  %s, of %s in %s", c.ID, c.Device, c.Input)
	}
	return text + "\nRestore a backup. Or give each up with `rollcall correct undo ID` on the agent that has lost it, and make it again; " +
		"an output that takes events has what it said"
}

// Load returns the corrections of a store. If some are lost, it returns the rest and [Lost].
func Load(reader *store.Reader) (List, error) {
	events, lostEvents, err := reader.Events.Corrections()
	if err != nil {
		return nil, err
	}

	var list List
	for _, e := range events {
		c, err := fromEvent(e)
		if err != nil {
			return nil, err
		}
		list = append(list, c)
	}
	for _, eventID := range slices.Sorted(maps.Keys(lostEvents)) {
		list = append(list, fromLostEvent(eventID, lostEvents[eventID]))
	}
	list = list.With(nil)

	var lost Lost
	list = slices.DeleteFunc(list, func(c Correction) bool {
		isLost := c.Kind == "" && c.Undone == nil
		if isLost {
			lost = append(lost, c)
		}
		return isLost
	})
	if lost != nil {
		return list, lost
	}
	return list, nil
}

// fromLostEvent returns what is known of a lost event. It has no Kind.
func fromLostEvent(eventID string, listed store.ListedCorrection) Correction {
	name, isUndo := strings.CutSuffix(strings.TrimPrefix(eventID, store.EventCorrection+"/"), undoSuffix)
	escapedSite, id, _ := strings.Cut(name, "/")
	site, _ := url.PathUnescape(escapedSite) // Event has escaped it.
	c := Correction{ID: id, Site: site, Input: listed.Input, Device: listed.Device}
	if isUndo {
		c.Undone = &Undoing{Reason: "(the record of who undid it, and why, was lost to damage)"}
	}
	return c
}
