package influxdb

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// BenchmarkWrite writes 1,000 readings of 100 values. Its time includes the server's reading of them.
func BenchmarkWrite(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("X-Influxdb-Build", "OSS")
		w.WriteHeader(http.StatusNoContent)
	}))
	defer server.Close()
	o, err := configure(keys{"url": server.URL, "database": "plant"})
	if err != nil {
		b.Fatal(err)
	}
	if err := o.Open(context.Background(), sdk.OutputEnv{}); err != nil {
		b.Fatal(err)
	}

	batch := &sdk.Batch{Records: wideReadings(1000, 100)}
	for b.Loop() {
		if err := o.Write(context.Background(), batch); err != nil {
			b.Fatal(err)
		}
	}
}

// wideReadings returns a reading of each of some devices. Every other value is a float with one decimal.
func wideReadings(devices, pointCount int) []sdk.Record {
	points := make([]sdk.Point, pointCount)
	for i := range points {
		points[i].Name = fmt.Sprintf("pressure_%d", i)
	}

	var records []sdk.Record
	for device := range devices {
		r := &sdk.Reading{
			Source: &sdk.Source{Site: "plant", Input: "env", Device: fmt.Sprint(device), Points: points},
			Slot:   time.Unix(1_800_000_000, 0),
		}
		for i := range points {
			n := int64(device*7+i*131) % 2000
			if i%2 == 0 {
				r.Values = append(r.Values, sdk.FloatValue(float64(n)/10))
			} else {
				r.Values = append(r.Values, sdk.IntValue(n))
			}
		}
		records = append(records, r)
	}
	return records
}
