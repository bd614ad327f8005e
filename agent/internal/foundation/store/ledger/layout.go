package ledger

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Layout is the names of a device's points at one time.
type Layout struct {
	Names []string
	ID    int64
}

// layoutTable has each layout once, so that runs can compare theirs by pointer.
type layoutTable struct {
	all []*Layout // in the order of their ids
	// saved is how many layouts, from the start of all, are in the file.
	saved int
}

func (t *layoutTable) ofSource(source *sdk.Source) *Layout {
	names := make([]string, len(source.Points))
	for i, p := range source.Points {
		names[i] = p.Name
	}
	return t.ofNames(names)
}

// ofNames returns the layout with these names, and adds it if it is new.
func (t *layoutTable) ofNames(names []string) *Layout {
	for _, layout := range t.all {
		if slices.Equal(layout.Names, names) {
			return layout
		}
	}
	layout := &Layout{Names: names}
	if len(t.all) > 0 {
		layout.ID = t.all[len(t.all)-1].ID + 1
	}
	t.all = append(t.all, layout)
	return layout
}

// byID returns nil if there is no such layout.
func (t *layoutTable) byID(id int64) *Layout {
	for _, layout := range t.all {
		if layout.ID == id {
			return layout
		}
	}
	return nil
}
