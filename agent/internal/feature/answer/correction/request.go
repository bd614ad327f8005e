package correction

import (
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
	// idChars of base32 are 40 bits. Ids are random, so that no store has to share a counter with another, or with
	// its backup.
	idChars = 8
	// Reports keep times as Unix nanoseconds, which have room for these years.
	minYear = 1900
	maxYear = 2189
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
	// Force records the correction even if the stored values make it improbable.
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

// flagsOfKind lists what each kind needs, and what else it takes.
var flagsOfKind = map[Kind]struct{ required, optional []string }{
	Exchange: {required: []string{"at", "old", "new"}, optional: []string{"point"}},
	Scale:    {required: []string{"from", "to", "factor"}, optional: []string{"point"}},
	Exclude:  {required: []string{"from", "to"}, optional: []string{"point"}},
	Accept:   {required: []string{"at"}, optional: []string{"point"}},
	Dismiss:  {required: []string{"at"}, optional: []string{"point"}},
	Rename:   {required: []string{"new-name"}, optional: []string{"at"}},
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
	// Both are reported at once.
	if err := errors.Join(q.checkFlags(), q.checkLengths()); err != nil {
		return c, err
	}

	p := flagParser{parseTime: parseTime}
	c.At = p.time("--at", q.At)
	c.From = p.time("--from", q.From)
	c.To = p.time("--to", q.To)
	c.Old = p.reading("--old", q.Old)
	c.New = p.reading("--new", q.New)
	if err := c.Factor.UnmarshalText([]byte(q.Factor)); err != nil {
		p.errs = append(p.errs, fmt.Errorf("--factor: %w", err))
	}
	if len(p.errs) > 0 {
		return c, errors.Join(p.errs...)
	}
	return c, c.checkValues()
}

// flagParser reads the values of flags and gathers the errors, so that all are reported at once.
// A flag that was not given has the zero value.
type flagParser struct {
	parseTime TimeParser
	errs      []error
}

func (p *flagParser) time(flag, typed string) time.Time {
	if typed == "" {
		return time.Time{}
	}
	t, err := p.parseTime(flag, typed)
	if err != nil {
		p.errs = append(p.errs, err)
		return time.Time{}
	}
	if t.Year() < minYear || t.Year() > maxYear {
		p.errs = append(p.errs, fmt.Errorf("%s: %q is not between the years %d and %d", flag, typed, minYear, maxYear))
	}
	return t.Round(0).UTC()
}

func (p *flagParser) reading(flag, typed string) *decimal.Decimal {
	if typed == "" {
		return nil
	}
	number, ok := parseReading(typed)
	if !ok {
		err := fmt.Errorf("%s: %.50q is not a number; write it as 182340.5 or 182,340.5, with no unit", flag, typed)
		p.errs = append(p.errs, err)
	}
	return &number
}

func unknownKindError(kind Kind) error {
	return fmt.Errorf("the kind must be exchange, scale, exclude, accept, dismiss or rename, not %.50q", kind)
}

// checkFlags checks that the request has the flags that its kind needs, and no others.
func (q Request) checkFlags() error {
	takes, known := flagsOfKind[q.Kind]
	if !known {
		return unknownKindError(q.Kind)
	}

	required := slices.Concat([]string{"input", "device", "reason"}, takes.required)
	flags := []struct{ name, typed string }{
		{"input", q.Input}, {"device", q.Device}, {"point", q.Point}, {"at", q.At}, {"from", q.From}, {"to", q.To},
		{"old", q.Old}, {"new", q.New}, {"factor", q.Factor}, {"new-name", q.NewName}, {"reason", q.Reason},
	}
	var missing []string
	for _, flag := range flags {
		isRequired := slices.Contains(required, flag.name)
		if isRequired && strings.TrimSpace(flag.typed) == "" {
			missing = append(missing, "--"+flag.name)
		}
		if !isRequired && flag.typed != "" && !slices.Contains(takes.optional, flag.name) {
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
