package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

func (q Request) usesTags() bool { return q.GroupBy != "" || len(q.Tags) > 0 }

// untagged names the group of the devices that lack a tag.
func untagged(name string) string { return "(no " + name + ")" }

// groupIn returns the group to which these tags belong, by the tag with this name.
func groupIn(tags map[string]string, name string) string {
	if value := tags[name]; value != "" {
		return value
	}
	return untagged(name)
}

// matchesTags reports whether a device with these tags is selected. The name of the
// group without a tag selects the devices that lack it, and so does an empty value.
func (q Request) matchesTags(tags map[string]string) bool {
	for name, wanted := range q.Tags {
		if !matchesValue(wanted, tags[name]) && groupIn(tags, name) != wanted {
			return false
		}
	}
	return true
}

// matchesValue takes a value or a glob. No glob matches a tag that a device lacks.
func matchesValue(wanted, value string) bool {
	isGlob := strings.ContainsAny(wanted, "*?[{")
	return value == wanted || isGlob && value != "" && config.Select(wanted).Match(value)
}

// tagsAt returns the tags by which a meter is selected and grouped at a time.
func (sc *scope) tagsAt(m *realMeter, at int64) map[string]string {
	if sc.PresentTags && m.present != nil {
		return m.present.Tags
	}
	return factsIn(m.epochs, at).Tags
}

// tagNames returns, in order, the names of the tags that the request selects or groups by.
func (q Request) tagNames() []string {
	names := slices.Collect(maps.Keys(q.Tags))
	if q.GroupBy != "" {
		names = append(names, q.GroupBy)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// tagChanges returns the times at which a tag that the request uses changes on some meter.
func (sc *scope) tagChanges() (times []int64) {
	names := sc.tagNames()
	for _, m := range sc.meters {
		for i := 1; i < len(m.epochs); i++ {
			before := m.epochs[i-1].Tags
			after := m.epochs[i].Tags
			if slices.ContainsFunc(names, func(name string) bool { return before[name] != after[name] }) {
				times = append(times, m.epochs[i].from)
			}
		}
	}
	return times
}

// checkTags refuses a tag or a value that no device has now, and none had in the period,
// since a typo would otherwise give an empty report or one large group.
func (sc *scope) checkTags() error {
	if !sc.usesTags() {
		return nil
	}

	known := sc.knownTags()
	for _, name := range sc.tagNames() {
		value, selects := sc.Tags[name]
		flag := "--group-by"
		if selects {
			flag = "--tag"
		}
		if known[name] == nil {
			hint := alternatives(name, slices.Sorted(maps.Keys(known)))
			return WrongRequest(fmt.Sprintf("%s: no device has the tag %q%s", flag, name, hint))
		}

		values := slices.Sorted(maps.Keys(known[name]))
		matches := func(other string) bool { return matchesValue(value, other) }
		if value != "" && value != untagged(name) && !slices.ContainsFunc(values, matches) {
			return WrongRequest(fmt.Sprintf("%s: no device has %s = %q%s",
				flag, name, value, alternatives(value, values)))
		}
	}
	return nil
}

// tagValues has the values of each tag, by its name.
type tagValues map[string]map[string]bool

func (t tagValues) add(tags map[string]string) {
	for name, value := range tags {
		if t[name] == nil {
			t[name] = map[string]bool{}
		}
		t[name][value] = true
	}
}

// knownTags returns the tags of the pipeline, and those that the loaded meters have had.
func (sc *scope) knownTags() tagValues {
	known := tagValues{}
	for _, source := range sc.Present {
		known.add(source.Tags)
	}
	for _, v := range sc.VirtualMeters {
		known.add(v.Tags)
	}
	for _, m := range sc.meters {
		for _, e := range m.epochs {
			known.add(e.Tags)
		}
	}
	return known
}

func alternatives(typed string, known []string) string {
	if len(known) == 0 {
		return "; give devices tags in the pipeline, as in tags = { workshop = \"paint\" }"
	}
	return cmp.Or(suggest.Hint(typed, known), "; there are "+abbreviateList(known))
}
