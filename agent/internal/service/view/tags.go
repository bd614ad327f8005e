package view

import (
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxTagValues is how many values of one tag a user can still choose from.
const maxTagValues = 200

// ParseTags reads a selection of tags, each written NAME=VALUE.
func ParseTags(pairs []string) (map[string]string, error) {
	tags := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, api.WrongCallf("a tag is written NAME=VALUE, not %q", pair)
		}
		if earlier, ok := tags[name]; ok && earlier != value {
			return nil, api.WrongCallf("no device has the tag %q as both %q and %q; give each tag once", name, earlier, value)
		}
		tags[name] = value
	}
	return tags, nil
}

// tagValues returns each tag's values in order. It leaves out a tag that has too many, such as a serial number.
func tagValues(sources []*sdk.Source) map[string][]string {
	tags := map[string][]string{}
	for _, source := range sources {
		for name, value := range source.Tags {
			index, found := slices.BinarySearch(tags[name], value)
			if !found && len(tags[name]) <= maxTagValues {
				tags[name] = slices.Insert(tags[name], index, value)
			}
		}
	}
	maps.DeleteFunc(tags, func(_ string, values []string) bool { return len(values) > maxTagValues })
	return tags
}
