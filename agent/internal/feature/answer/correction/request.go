package correction

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/shopspring/decimal"
)

const (
	maxReasonChars = 1000
	maxNameChars   = 200
	// idChars of base32 are 40 bits. Ids are random, so that neither a fleet nor a restored store needs a counter.
	idChars = 8
)

// Request is a correction as it was typed.
type Request struct {
	Kind    Kind   `json:"kind"`
	Input   string `json:"input"`
	Device  string `json:"device"`
	Point   string `json:"point"`
	At      string `json:"at"`
	From    string `json:"from"`
	To      string `json:"to"`
	Old     string `json:"old"`
	New     string `json:"new"`
	Factor  string `json:"factor"`
	NewName string `json:"new_name"`
	// Force records it although the stored values speak against it.
	Force bool `json:"force"`
	Signature
}

// UndoRequest takes a correction back.
type UndoRequest struct {
	ID string `json:"id"`
	Signature
}

// Signature says who asks, and why.
type Signature struct {
	Reason string `json:"reason"`
	By     string `json:"by"`
	// Address is set by the public API, and never by its caller.
	Address string `json:"-"`
}

// Receipt is a correction that was recorded, and what its author should know of it.
type Receipt struct {
	Correction
	Notices []string `json:"notices,omitempty"`
}

// flags lists what each kind needs, and what else it takes.
var flags = map[Kind]struct{ required, optional []string }{
	Exchange: {[]string{"at", "old", "new"}, []string{"point"}},
	Scale:    {[]string{"from", "to", "factor"}, []string{"point"}},
	Exclude:  {[]string{"from", "to"}, []string{"point"}},
	Accept:   {[]string{"at"}, []string{"point"}},
	Dismiss:  {[]string{"at"}, []string{"point"}},
	Rename:   {[]string{"new-name"}, []string{"at"}},
}

// TimeParser reads the time that was typed for a flag.
type TimeParser func(flag, typed string) (time.Time, error)

// Parse returns the correction, with no id or site yet. It refuses what is wrong whatever the store holds.
func (q Request) Parse(now time.Time, parseTime TimeParser) (Correction, error) {
	c := Correction{
		Kind:     q.Kind,
		Input:    q.Input,
		Device:   q.Device,
		Point:    q.Point,
		NewName:  strings.TrimSpace(q.NewName),
		Reason:   strings.TrimSpace(q.Reason),
		By:       q.By,
		Address:  q.Address,
		Recorded: now.Round(0).UTC(),
	}
	if err := errors.Join(q.checkFlags(), q.checkLengths()); err != nil {
		return c, err
	}
	var mistakes []error
	readTime := func(flag, typed string) time.Time {
		if typed == "" {
			return time.Time{}
		}
		t, err := parseTime(flag, typed)
		if err == nil && (t.Year() < 1900 || t.Year() > 2189) {
			err = fmt.Errorf("%s: %q is not between the years 1900 and 2189", flag, typed)
		}
		mistakes = append(mistakes, err)
		return t.Round(0).UTC()
	}
	readNumber := func(flag, typed string) *decimal.Decimal {
		if typed == "" {
			return nil
		}
		number, ok := parseReading(typed)
		if !ok {
			mistakes = append(mistakes, fmt.Errorf("%s: %.50q is not a number; write it as 182340.5 or 182,340.5, with no unit", flag, typed))
		}
		return &number
	}
	c.At = readTime("--at", q.At)
	c.From = readTime("--from", q.From)
	c.To = readTime("--to", q.To)
	c.Old = readNumber("--old", q.Old)
	c.New = readNumber("--new", q.New)
	if err := c.Factor.UnmarshalText([]byte(q.Factor)); err != nil {
		mistakes = append(mistakes, fmt.Errorf("--factor: %w", err))
	}
	if err := errors.Join(mistakes...); err != nil {
		return c, err
	}
	return c, c.checkValues()
}

func (q Request) checkFlags() error {
	takes, known := flags[q.Kind]
	if !known {
		return fmt.Errorf("the kind must be exchange, scale, exclude, accept, dismiss or rename, not %.50q", q.Kind)
	}
	required := slices.Concat([]string{"input", "device", "reason"}, takes.required)
	var missing []string
	for _, flag := range []struct{ name, typed string }{
		{"input", q.Input}, {"device", q.Device}, {"point", q.Point}, {"at", q.At}, {"from", q.From}, {"to", q.To},
		{"old", q.Old}, {"new", q.New}, {"factor", q.Factor}, {"new-name", q.NewName}, {"reason", q.Reason},
	} {
		switch {
		case slices.Contains(required, flag.name):
			if strings.TrimSpace(flag.typed) == "" {
				missing = append(missing, "--"+flag.name)
			}
		case flag.typed != "" && !slices.Contains(takes.optional, flag.name):
			return fmt.Errorf("%s takes no --%s", q.Kind, flag.name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s needs %s", q.Kind, english.OxfordWordSeries(missing, "and"))
	}
	return nil
}

func (s Signature) checkLengths() error {
	if utf8.RuneCountInString(s.Reason) > maxReasonChars {
		return fmt.Errorf("--reason can have %d characters", maxReasonChars)
	}
	if utf8.RuneCountInString(s.By) > maxNameChars {
		return fmt.Errorf("the name of who corrects can have %d characters", maxNameChars)
	}
	return nil
}

func (c Correction) checkValues() error {
	switch {
	case c.At.After(c.Recorded) && c.Kind != Rename:
		return errors.New("--at is in the future; a correction is about what has happened")
	case !c.From.IsZero() && !c.From.Before(c.To):
		return errors.New("--from must be before --to; a date alone is the start of that day")
	case c.Kind == Scale && c.Factor.Numerator.IsZero():
		return errors.New("--factor cannot be 0; `rollcall correct exclude` takes wrong values out")
	case c.Kind == Scale && c.Factor.Numerator.Equal(c.Factor.Denominator):
		return errors.New("a --factor of 1 changes nothing")
	case c.Kind == Rename && c.NewName == c.Device:
		return errors.New("--new-name is the name that the device has")
	case utf8.RuneCountInString(c.NewName) > maxNameChars || strings.ContainsFunc(c.NewName, unicode.IsControl):
		return fmt.Errorf("--new-name can have %d characters, and no control character", maxNameChars)
	}
	return nil
}

// NewID returns an id that none in the list has.
func (l List) NewID() string {
	for {
		id := strings.ToLower(rand.Text()[:idChars])
		if _, taken := l.Find(id); !taken {
			return id
		}
	}
}

// Undo returns the correction that a request names, as undone.
func (l List) Undo(q UndoRequest, now time.Time) (Correction, error) {
	if err := q.checkLengths(); err != nil {
		return Correction{}, err
	}
	c, found := l.Find(strings.ToLower(strings.TrimSpace(q.ID)))
	if !found {
		return c, fmt.Errorf("there is no correction %.50q; `rollcall correct list` shows the ids", q.ID)
	}
	if c.Undone != nil {
		return c, fmt.Errorf("%s is already undone; to have it again, make it anew", c.ID)
	}
	c.Undone = &Undoing{Reason: strings.TrimSpace(q.Reason), By: q.By, Address: q.Address, Recorded: now.Round(0).UTC()}
	return c, nil
}
