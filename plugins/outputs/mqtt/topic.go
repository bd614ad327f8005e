package mqtt

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// absent stands for a name that a record does not have, such as the device of a block.
const absent = "_"

// template holds fixed text at its even indexes, and the names of placeholders between.
type template []string

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

func parseTemplate(text string) (template, error) {
	if text == "" {
		return nil, errors.New("it must not be empty")
	}
	if err := checkTopic(placeholder.ReplaceAllString(text, absent)); err != nil {
		return nil, err
	}
	var t template
	names := placeholder.FindAllString(text, -1)
	for i, fixed := range placeholder.Split(text, -1) {
		if strings.ContainsAny(fixed, "{}") {
			return nil, errors.New("it has a brace without its partner")
		}
		t = append(t, fixed)
		if i == len(names) {
			break
		}
		name := strings.Trim(names[i], "{}")
		if tag, ok := strings.CutPrefix(name, "tag."); (!ok || tag == "") && !slices.Contains([]string{"site", "input", "device", "kind"}, name) {
			return nil, fmt.Errorf("%s is not one of {site}, {input}, {device}, {kind} and {tag.NAME}", names[i])
		}
		t = append(t, name)
	}
	return t, nil
}

func checkTopic(topic string) error {
	switch {
	case strings.ContainsAny(topic, "+#"):
		return errors.New("+ and # are for subscribing, and cannot be in a topic that is published")
	case strings.ContainsFunc(topic, forbidden):
		return errors.New("it has a control character, or another that MQTT forbids")
	}
	return nil
}

// forbidden is what a broker may hang up over.
func forbidden(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r)
}

func (t template) topic(record sdk.Record) string {
	s := new(sdk.Source)
	kind := string(record.Kind())
	switch r := record.(type) {
	case *sdk.Reading:
		s = r.Source
		if r.Flags&sdk.ClockSuspect != 0 {
			kind = "anomaly" // as in its JSON line
		}
	case *sdk.Outage:
		s = r.Source
	case *sdk.Event:
		s.Site = r.Site
		s.Input = r.Input
		s.Device = r.Device
	case *sdk.Block:
		s.Site = r.Run.Site
		s.Input = r.Run.Input
		s.Tags = r.Run.Tags
	}
	var topic []byte
	for i, part := range t {
		switch {
		case i%2 == 0:
			topic = append(topic, part...)
		case part == "site":
			topic = appendName(topic, s.Site)
		case part == "input":
			topic = appendName(topic, s.Input)
		case part == "device":
			topic = appendName(topic, s.Device)
		case part == "kind":
			topic = appendName(topic, kind)
		default:
			topic = appendName(topic, s.Tags[strings.TrimPrefix(part, "tag.")])
		}
	}
	return string(topic)
}

// appendName escapes as a URL does whatever would add a level, be a wildcard or reach the broker's own topics.
func appendName(topic []byte, name string) []byte {
	if name == "" {
		return append(topic, absent...)
	}
	for _, r := range name {
		if !strings.ContainsRune("/+#%$", r) && !forbidden(r) {
			topic = append(topic, string(r)...)
			continue
		}
		for _, b := range []byte(string(r)) {
			topic = fmt.Appendf(topic, "%%%02X", b)
		}
	}
	return topic
}
