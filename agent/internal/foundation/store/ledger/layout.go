package ledger

import (
	"encoding/json"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// nameSeparator stands between the names of a layout. No name has a line break in it.
const nameSeparator = "\n"

// Layout is the names of a device's points at one time.
type Layout struct {
	Names []string
	ID    int64
}

// layoutTable has each layout once, so that runs can compare theirs by pointer.
type layoutTable struct {
	byNames map[string]*Layout
	byID    map[int64]*Layout
	unsaved []*Layout
}

func (t *layoutTable) ofSource(source *sdk.Source) *Layout {
	names := make([]string, len(source.Points))
	for i, p := range source.Points {
		names[i] = p.Name
	}
	return t.ofNames(names)
}

// ofNames returns the layout with these names, and adds it if it is new. Its id is a hash of them, so that a layout
// which damage has taken does not leave its id to other names.
func (t *layoutTable) ofNames(names []string) *Layout {
	text := strings.Join(names, nameSeparator)
	if layout := t.byNames[text]; layout != nil {
		return layout
	}
	hash := fnv.New64a()
	hash.Write([]byte(text))
	layout := &Layout{Names: names, ID: int64(hash.Sum64() >> 1)}
	for t.byID[layout.ID] != nil {
		layout.ID++
	}
	t.add(text, layout)
	t.unsaved = append(t.unsaved, layout)
	return layout
}

func (t *layoutTable) add(text string, layout *Layout) {
	if t.byID == nil {
		t.byID = map[int64]*Layout{}
		t.byNames = map[string]*Layout{}
	}
	t.byID[layout.ID] = layout
	t.byNames[text] = layout
}

// pointsCache has the last text of [Run.Points] that a device needed, since a broken sensor needs it for each slot.
type pointsCache struct {
	layout   *Layout
	problems []pointQuality
	text     string
}

type pointQuality struct {
	point   int
	quality sdk.Quality
}

// textOf returns [Run.Points] for a reading that has problems.
func (c *pointsCache) textOf(layout *Layout, problems []sdk.Problem) string {
	if problems[0].Point == sdk.AllPoints {
		return ""
	}
	isSame := func(a pointQuality, b sdk.Problem) bool { return a.point == b.Point && a.quality == b.Quality }
	if c.layout == layout && slices.EqualFunc(c.problems, problems, isSame) {
		return c.text
	}

	c.layout = layout
	c.problems = c.problems[:0]
	qualities := map[string]sdk.Quality{}
	for _, p := range problems {
		qualities[layout.Names[p.Point]] = p.Quality
		c.problems = append(c.problems, pointQuality{point: p.Point, quality: p.Quality})
	}
	text, _ := json.Marshal(qualities) // Names and qualities always marshal.
	c.text = string(text)
	return c.text
}
