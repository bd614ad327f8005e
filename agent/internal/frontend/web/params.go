package web

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// The bounds on what one parameter can make the agent match against every device.
const (
	maxValues     = 100
	maxValueBytes = 300
)

// params reads a URL's query, and keeps the first mistake for check. It refuses a parameter that the route never reads,
// since a misspelled filter would otherwise select everything.
type params struct {
	values url.Values
	known  []string
	err    error
}

func newParams(query string) *params {
	values, err := url.ParseQuery(query)
	return &params{values: values, err: err}
}

func (p *params) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

// check returns the first mistake. It is called after all parameters have been read.
func (p *params) check() error {
	for name := range p.values {
		if !slices.Contains(p.known, name) {
			p.fail("there is no parameter %q; this route takes: %s", name, cmp.Or(strings.Join(p.known, ", "), "none"))
		}
	}
	if p.err != nil {
		return api.WrongCall(p.err.Error())
	}
	return nil
}

// list returns the values of a parameter that can be repeated.
func (p *params) list(name string) []string {
	p.known = append(p.known, name)
	values := p.values[name]
	isTooLong := func(value string) bool { return len(value) > maxValueBytes }
	if len(values) > maxValues || slices.ContainsFunc(values, isTooLong) {
		p.fail("%s can have %d values of %d bytes each", name, maxValues, maxValueBytes)
		return nil
	}
	return values
}

// text returns "" for a parameter that is not given.
func (p *params) text(name string) string {
	values := p.list(name)
	if len(values) == 0 {
		return ""
	}
	if len(values) > 1 {
		p.fail("%s can be given only once", name)
	}
	return values[0]
}

// intParam describes a parameter that is a whole number.
type intParam struct {
	name string
	// fallback is its value if it is not given.
	fallback int64
	min      int64
	max      int64
}

func (p *params) integer(param intParam) int64 {
	text := p.text(param.name)
	if text == "" {
		return param.fallback
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil || value < param.min || value > param.max {
		p.fail("%s must be a whole number from %d to %d", param.name, param.min, param.max)
	}
	return value
}

// number returns nil for a parameter that is not given.
func (p *params) number(name string) *float64 {
	text := p.text(name)
	if text == "" {
		return nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		p.fail("%s must be a number", name)
	}
	return &value
}

// boolean returns false for a parameter that is not given.
func (p *params) boolean(name string) bool {
	text := p.text(name)
	if text == "" {
		return false
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		p.fail("%s must be true or false", name)
	}
	return value
}

func (p *params) tags() map[string]string {
	tags, err := view.ParseTags(p.list("tag"))
	if err != nil {
		p.fail("%w", err)
	}
	return tags
}

func (p *params) period() view.Period {
	return view.Period{From: p.text("from"), To: p.text("to")}
}

func (p *params) selection() api.Selection {
	return api.Selection{Inputs: p.list("input"), Devices: p.list("device")}
}

func (p *params) query() view.Query {
	return view.Query{Selection: p.selection(), Points: p.list("point"), Period: p.period()}
}
