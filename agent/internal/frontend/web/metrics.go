package web

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// metrics has no label for a device or a point, so its size does not grow with the fleet.
func (s *Server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{s})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

type collector struct{ *Server }

// Describe says nothing, which lets Collect describe each metric where it measures it.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	p, err := c.agent.Local.Pipeline(ctx, c.agent.Sources())
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	m := measurer(out)
	m.devices(p)
	m.parts(p)
	m.store(p)
	m.alerts(p)
}

type measurer chan<- prometheus.Metric

// add takes labels as pairs of name and value. A name that ends in _total is a counter's.
func (m measurer) add(name, help string, value float64, pairs ...string) {
	labels := prometheus.Labels{}
	kind := prometheus.GaugeValue
	for pair := range slices.Chunk(pairs, 2) {
		labels[pair[0]] = strings.ToValidUTF8(pair[1], "?")
	}
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	m <- prometheus.MustNewConstMetric(prometheus.NewDesc("rollcall_"+name, help, nil, labels), kind, value)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (m measurer) devices(p view.Pipeline) {
	for _, in := range p.Inputs {
		var byQuality [sdk.BadDataLost + 1]float64
		var demoted float64
		var latest time.Time
		for _, d := range p.Status.Devices {
			if d.Input != in.Name {
				continue
			}
			byQuality[d.Quality]++
			demoted += truth(d.Demoted)
			if d.LastSlot.After(latest) {
				latest = d.LastSlot
			}
		}
		for _, q := range sdk.AllQualities() {
			m.add("devices", "Devices by the quality of their last slot.", byQuality[q], "input", in.Name, "quality", q.String())
		}
		m.add("devices_demoted", "Devices that are demoted.", demoted, "input", in.Name)
		if !latest.IsZero() {
			m.add("last_slot_timestamp_seconds", "The latest slot that is stored.", float64(latest.UnixMilli())/1000, "input", in.Name)
		}
	}
	m.add("concurrency", "How many links may be busy at once.", float64(p.Concurrency))
	m.add("clock_suspect", "Whether readings are being flagged clock_suspect.", truth(p.ClockDoubt != ""))
	m.add("reload_failed", "Whether the last reload changed nothing because of mistakes.", truth(p.ReloadFailure != ""))
}

func (m measurer) parts(p view.Pipeline) {
	for _, o := range p.Outputs {
		m.add("output_delivered_records_total", "Records that the output has stored.", float64(o.Delivered), "output", o.Name)
		m.add("output_backlog_records", "Records that wait for the output.", float64(o.Backlog), "output", o.Name)
		m.add("output_dead_letters", "Records that the output has refused.", float64(o.DeadLetters+o.Dropped), "output", o.Name)
		m.add("output_failing", "Whether the output is failing.", truth(o.Failure != ""), "output", o.Name)
	}
	// Processes can share all these labels, and then count as one.
	up := map[[3]string]bool{}
	restarts := map[[3]string]int{}
	for _, plugin := range p.Plugins {
		key := [3]string{plugin.Kind, plugin.Type, plugin.Instance}
		others, seen := up[key]
		up[key], restarts[key] = plugin.Running && (others || !seen), restarts[key]+plugin.Restarts
	}
	for key := range up {
		labels := []string{"kind", key[0], "type", key[1], "name", key[2]}
		m.add("plugin_up", "Whether the plugin is running.", truth(up[key]), labels...)
		m.add("plugin_restarts_total", "How often the plugin has been restarted.", float64(restarts[key]), labels...)
	}
	for _, s := range p.Streams {
		m.add("stream_running", "Whether a run is open.", truth(s.Run != ""), "input", s.Input)
		m.add("stream_failing", "Whether the stream's input is failing.", truth(s.Failure != ""), "input", s.Input)
		m.add("stream_run_samples", "Samples that the open run has stored.", float64(s.Samples), "input", s.Input)
		m.add("stream_run_lost_samples", "Samples that the open run has lost.", float64(s.Lost), "input", s.Input)
		for name, n := range s.Counters {
			m.add("stream_counted_total", "What the stream's input has counted, such as bad frames.", float64(n), "input", s.Input, "counter", name)
		}
	}
}

// alerts counts them by name, and not by what they are about.
func (m measurer) alerts(p view.Pipeline) {
	bySeverity := map[string]int{alert.Warning: 0, alert.Critical: 0}
	byName := map[string]int{}
	for _, a := range p.Alerts {
		bySeverity[a.Severity] += max(1, a.Grouped)
		byName[a.Name] += max(1, a.Grouped)
	}
	for severity, n := range bySeverity {
		m.add("alerts_firing", "Alerts that are firing.", float64(n), "severity", severity)
	}
	for name, n := range byName {
		m.add("alerts_firing_by_name", "Alerts that are firing, for each name that has any.", float64(n), "name", name)
	}
}

func (m measurer) store(p view.Pipeline) {
	for series, u := range map[string]store.Usage{"readings": p.Disk.Readings, "streams": p.Disk.Streams} {
		m.add("store_series_bytes", "What a series takes on disk.", float64(u.Bytes), "series", series)
		m.add("store_series_limit_bytes", "What a series may take on disk.", float64(u.Limit), "series", series)
	}
	m.add("store_bytes", "What the whole store takes on disk.", float64(p.StoreBytes))
	m.add("store_failing", "Whether the store cannot be written.", truth(p.Store.Failure != ""))
	m.add("store_damaged_files", "Files that wait for repair.", float64(len(p.Store.Damaged)))
	if p.Store.FreeBytes >= 0 {
		m.add("disk_free_bytes", "The space left on the store's disk.", float64(p.Store.FreeBytes))
	}
	if p.Disk.OutageSeconds != nil {
		m.add("outage_endurance_seconds", "About how long every output could be down before a reading is lost.", float64(*p.Disk.OutageSeconds))
	}
}
