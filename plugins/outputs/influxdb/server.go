package influxdb

import (
	"context"
	"errors"
	"regexp"
	"strings"
)

// serverKind is the database behind the address. Several take line protocol, and they keep different parts of it.
type serverKind int

const (
	unidentified serverKind = iota
	influxDB
	tdengine
	victoriaMetrics
	otherServer
)

// endsLineAtBreak reports whether the server takes a line break inside quotes for the end of the line.
func (k serverKind) endsLineAtBreak() bool { return k == tdengine || k == victoriaMetrics }

const (
	tdenginePath       = "/influxdb/v1/write"
	tdengineNoDatabase = "[0x388]"
	// tdengineMaxName is the length of a column's name, in bytes.
	tdengineMaxName = 64
)

// tdengineBadData matches the errors that blame a line. TDengine answers every
// error with the status 500, and puts its own code before the words.
var tdengineBadData = regexp.MustCompile(`^\[0x(` + strings.Join([]string{
	"3002", // invalid data
	"3004", // a column has two types
	"127",  // invalid time
	"60b",  // a time outside what the database keeps
	"203",  // invalid value
	"20a",  // a table's name is too long
	"21f",  // a column's name is too long
	"263c", // a tag and a field have one name
	"263d", // the tags are too long
	"263e", // the row is too long
	"2640", // too many columns
	"2642", // a text is too long
}, "|") + `)\]|^(\[0x\w+\] )?(the type is not the same|invalid (key|data|value)\b)`)

var errVictoriaMetrics = errors.New("the server is VictoriaMetrics, which confirms lines that it drops, stores text such as each quality as 0, " +
	"and doubles a value that is sent again; use another database, or accept that with allow_victoriametrics = true")

// identifyServer asks with a write that has no data, until it has an answer from the database itself.
func (o *output) identifyServer(ctx context.Context) error {
	if o.server != unidentified {
		return nil
	}
	if strings.HasSuffix(o.client.url.Path, tdenginePath) {
		o.server = tdengine
		return nil
	}
	a, err := o.request(ctx, nil)
	if err != nil {
		return err
	}
	switch {
	case a.fromVictoriaMetrics():
		o.server = victoriaMetrics
	case strings.HasPrefix(a.message, "[0x"):
		o.server = tdengine
	case a.verdict(o.version()) == wait:
		return o.client.failure(a)
	case o.version() == 3 || a.fromInfluxDB():
		o.server = influxDB
	default:
		o.server = otherServer
	}
	return nil
}

// request writes a body. It looks at every answer, since another server can take over the address.
func (o *output) request(ctx context.Context, body []byte) (answer, error) {
	a, err := o.client.write(ctx, body)
	if err == nil && a.fromVictoriaMetrics() && !o.AllowVictoria {
		o.server = unidentified
		return answer{}, errVictoriaMetrics
	}
	return a, err
}

// fromInfluxDB knows 1.x and 2.x by a header, and version 3 by its answer to a write without data.
func (a answer) fromInfluxDB() bool {
	return a.header.Get("X-Influxdb-Build") != "" || strings.Contains(a.message, "incoming write was empty")
}

// fromVictoriaMetrics relies on its claim to be InfluxDB 1.8.0, which would
// also name its build, and on its words for the path of version 3.
func (a answer) fromVictoriaMetrics() bool {
	return a.header.Get("X-Influxdb-Version") == "1.8.0" && !a.fromInfluxDB() ||
		strings.Contains(a.message, "unsupported path requested")
}
