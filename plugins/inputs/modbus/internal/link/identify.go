package link

import (
	"strings"
	"unicode"
)

// Identity is the basic identification of function 43.
type Identity struct {
	Vendor   string `json:"vendor,omitempty"`
	Product  string `json:"product,omitempty"`
	Revision string `json:"revision,omitempty"`
}

// Identify asks for a unit's names through a function like [Link.Exchange], and
// returns those that come before any failure.
func Identify(exchange func(function byte, data []byte) ([]byte, error)) Identity {
	const (
		basic       = 1
		moreAt      = 3
		nextAt      = 4
		moreFollows = 0xFF
	)
	var id Identity
	names := []*string{&id.Vendor, &id.Product, &id.Revision}
	for next := byte(0); int(next) < len(names); {
		data, err := exchange(encapsulated, []byte{identification, basic, next})
		if err != nil || answerSize(append([]byte{encapsulated}, data...)) != 1+len(data) {
			break
		}
		for objects := data[objectsAt-1:]; len(objects) > 0; {
			end := 2 + int(objects[1])
			if int(objects[0]) < len(names) {
				*names[objects[0]] = printable(objects[2:end])
			}
			objects = objects[end:]
		}
		if data[moreAt] != moreFollows || data[nextAt] <= next {
			break
		}
		next = data[nextAt]
	}
	return id
}

// printable removes padding, and control characters that a terminal would interpret.
func printable(text []byte) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, string(text)))
}
