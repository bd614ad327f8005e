package influxdb

import (
	"net/http"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

type keys = map[string]any

func configure(k keys) (*output, error) {
	o := new(output)
	return o, outputtest.Configure(o, k)
}

// countingOutput is an output whose requests are counted.
type countingOutput struct {
	*output
	outputtest.Writer
	transport http.RoundTripper
	requests  int
}

func (o *countingOutput) RoundTrip(r *http.Request) (*http.Response, error) {
	o.requests++
	return o.transport.RoundTrip(r)
}

// open gives the database "plant" and a timeout that a loaded machine does not reach, unless k says otherwise.
func open(t *testing.T, url string, k keys) *countingOutput {
	t.Helper()
	out := new(output)
	w := outputtest.Open(t, out, keys{"url": url, "database": "plant", "timeout": time.Minute}, k)
	o := &countingOutput{output: out, Writer: w, transport: out.client.http.Transport}
	out.client.http.Transport = o
	t.Cleanup(func() { out.client.http.Transport = o.transport }) // before Close, which closes its connections
	return o
}

// reading has the points a, b and so on, and the nth slot.
func reading(n int, values ...sdk.Value) *sdk.Reading {
	r := outputtest.Poll(n, values...)
	r.CollectedAt = r.Slot.Add(31 * time.Millisecond)
	return r
}

func readings(n int) (records []sdk.Record) {
	for i := range n {
		records = append(records, reading(i, sdk.FloatValue(float64(i))))
	}
	return records
}
