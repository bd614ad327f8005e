package exec

import (
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// selector says where a point's value is. An empty measurement matches any. A tag whose value is empty
// matches a line that lacks the tag.
type selector struct {
	measurement string
	tags        map[string]string
	field       string
	typ         sdk.Type
}

func (s selector) selects(l *line) bool {
	for key, value := range s.tags {
		if l.tags[key] != value {
			return false
		}
	}
	return s.measurement == "" || s.measurement == l.measurement
}

// find returns the line with the point's field. If one series has several such lines, it returns the newest,
// or the last of those that are equally new. If two series have the field, that is an error.
func (s selector) find(lines []*line, parseErr error) (*line, error) {
	var found, lastSelected *line
	for _, l := range lines {
		if !s.selects(l) {
			continue
		}
		lastSelected = l
		if _, ok := l.fields[s.field]; !ok {
			continue
		}
		if found != nil && (l.measurement != found.measurement || !maps.Equal(l.tags, found.tags)) {
			return nil, sdk.Errorf(sdk.BadConfigurationError, "both %s and %s have the field %q; choose with measurement or match",
				series(found.measurement, found.tags), series(l.measurement, l.tags), s.field)
		}
		if found == nil || !l.before(found) {
			found = l
		}
	}

	if found != nil {
		return found, nil
	}
	if parseErr != nil {
		return nil, sdk.Errorf(sdk.BadCommunicationError, "no sound line has the field %q, and one is not line protocol: %w",
			s.field, parseErr)
	}
	if lastSelected == nil {
		return nil, sdk.Errorf(sdk.BadConfigurationError, "no line matches %s; the first is %s",
			series(s.measurement, s.tags), series(lines[0].measurement, lines[0].tags))
	}
	fields := strings.Join(slices.Sorted(maps.Keys(lastSelected.fields)), ", ")
	return nil, sdk.Errorf(sdk.BadConfigurationError, "the field %q is missing; %s has %s",
		s.field, series(lastSelected.measurement, lastSelected.tags), fields)
}

func series(measurement string, tags map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		measurement += "," + key + "=" + tags[key]
	}
	return strings.TrimPrefix(measurement, ",")
}
