package view

import "strings"

// ParseTags reads a selection of tags, each written NAME=VALUE.
func ParseTags(pairs []string) (map[string]string, error) {
	tags := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, wrong("a tag is written NAME=VALUE, not %q", pair)
		}
		if earlier, given := tags[name]; given && earlier != value {
			return nil, wrong("no device has the tag %q as both %q and %q; give each tag once", name, earlier, value)
		}
		tags[name] = value
	}
	return tags, nil
}
