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
func (r *reporter) tagsAt(m *realMeter, at int64) map[string]string {
	if r.PresentTags && m.present != nil {
		return m.present.Tags
	}
	return factsIn(m.epochs, at).Tags
}

// tagNames returns, in order, those of the tags that the request uses.
func (q Request) tagNames() []string {
	names := slices.Collect(maps.Keys(q.Tags))
	if q.GroupBy != "" {
		names = append(names, q.GroupBy)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// tagChanges returns the times at which a tag that the request uses changes on some meter.
func (r *reporter) tagChanges() (times []int64) {
	names := r.tagNames()
	for _, m := range r.meters {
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
func (r *reporter) checkTags() error {
	if !r.usesTags() {
		return nil
	}
	known := map[string]map[string]bool{}
	learn := func(tags map[string]string) {
		for name, value := range tags {
			if known[name] == nil {
				known[name] = map[string]bool{}
			}
			known[name][value] = true
		}
	}
	for _, source := range r.Present {
		learn(source.Tags)
	}
	for _, v := range r.VirtualMeters {
		learn(v.Tags)
	}
	for _, m := range r.meters {
		for _, e := range m.epochs {
			learn(e.Tags)
		}
	}
	for _, name := range r.tagNames() {
		value, selects := r.Tags[name]
		flag := "--group-by"
		if selects {
			flag = "--tag"
		}
		if known[name] == nil {
			return WrongRequest(fmt.Sprintf("%s: no device has the tag %q%s", flag, name, alternatives(name, slices.Sorted(maps.Keys(known)))))
		}
		values := slices.Sorted(maps.Keys(known[name]))
		matches := func(other string) bool { return matchesValue(value, other) }
		if value != "" && value != untagged(name) && !slices.ContainsFunc(values, matches) {
			return WrongRequest(fmt.Sprintf("%s: no device has %s = %q%s", flag, name, value, alternatives(value, values)))
		}
	}
	return nil
}

func alternatives(typed string, known []string) string {
	if len(known) == 0 {
		return "; give devices tags in the pipeline, as in tags = { workshop = \"paint\" }"
	}
	return cmp.Or(suggest.Hint(typed, known), "; there are "+someOf(known))
}
