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
	// tdengineMaxNameBytes is the length of a column's name, in bytes.
	tdengineMaxNameBytes = 64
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

// identifyServer finds out which database this is, by sending a write with no data. It is retried at each batch until
// the database itself, and not a proxy, has answered.
func (o *output) identifyServer(ctx context.Context) error {
	if o.server != unidentified {
		return nil
	}
	if strings.HasSuffix(o.client.url.Path, tdenginePath) {
		o.server = tdengine
		return nil
	}
	resp, err := o.request(ctx, nil)
	if err != nil {
		return err
	}
	switch {
	case resp.fromVictoriaMetrics():
		o.server = victoriaMetrics
	case strings.HasPrefix(resp.message, "[0x"):
		o.server = tdengine
	case resp.outcome(o.version()) == retryLater:
		return o.client.failure(resp)
	case o.version() == 3 || resp.fromInfluxDB():
		o.server = influxDB
	default:
		o.server = otherServer
	}
	return nil
}

// request sends one write. It checks every response for VictoriaMetrics, since another server can take over the
// address.
func (o *output) request(ctx context.Context, body []byte) (response, error) {
	resp, err := o.client.write(ctx, body)
	if err != nil {
		return response{}, err
	}
	if resp.fromVictoriaMetrics() && !o.AllowVictoria {
		o.server = unidentified
		return response{}, errVictoriaMetrics
	}
	return resp, nil
}

// fromInfluxDB knows 1.x and 2.x by a header, and version 3 by its answer to a write without data.
func (r response) fromInfluxDB() bool {
	return r.header.Get("X-Influxdb-Build") != "" || strings.Contains(r.message, "incoming write was empty")
}

// fromVictoriaMetrics recognizes that server by its claim to be InfluxDB 1.8.0 without naming a
// build, as the real one would, or by its error for the path of version 3.
func (r response) fromVictoriaMetrics() bool {
	claimsInfluxDB := r.header.Get("X-Influxdb-Version") == "1.8.0" && !r.fromInfluxDB()
	return claimsInfluxDB || strings.Contains(r.message, "unsupported path requested")
}
