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
	mostValues   = 100
	longestValue = 300
)

// params reads a URL's query. It refuses a name that nobody asks for, since a
// filter that is misspelled would otherwise select everything.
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
	p.err = cmp.Or(p.err, fmt.Errorf(format, args...))
}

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

func (p *params) list(name string) []string {
	p.known = append(p.known, name)
	values := p.values[name]
	if len(values) > mostValues || slices.ContainsFunc(values, func(v string) bool { return len(v) > longestValue }) {
		p.fail("%s can have %d values of %d bytes each", name, mostValues, longestValue)
		return nil
	}
	return values
}

func (p *params) text(name string) string {
	values := p.list(name)
	if len(values) > 1 {
		p.fail("%s can be given only once", name)
	}
	return cmp.Or(values...)
}

func (p *params) whole(name string, otherwise, least, most int64) int64 {
	text := p.text(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		p.fail("%s must be a whole number from %d to %d", name, least, most)
	}
	return n
}

// number returns nil for one that is not given.
func (p *params) number(name string) *float64 {
	text := p.text(name)
	if text == "" {
		return nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		p.fail("%s must be a number", name)
	}
	return &n
}

// flag is false if it is not given.
func (p *params) flag(name string) bool {
	set, err := strconv.ParseBool(cmp.Or(p.text(name), "false"))
	if err != nil {
		p.fail("%s must be true or false", name)
	}
	return set
}

func (p *params) tags() map[string]string {
	tags, err := view.ParseTags(p.list("tag"))
	p.err = cmp.Or(p.err, err)
	return tags
}

func (p *params) period() view.Period { return view.Period{From: p.text("from"), To: p.text("to")} }

func (p *params) selection() api.Selection {
	return api.Selection{Inputs: p.list("input"), Devices: p.list("device")}
}

func (p *params) query() view.Query {
	return view.Query{Selection: p.selection(), Points: p.list("point"), Period: p.period()}
}
