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

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	maxScrapes    = 4
	scrapeTimeout = 10 * time.Second
)

// newMetricsHandler serves no label for a device or a point, so the size of a scrape does not grow with the plant.
func newMetricsHandler(s *service.Service) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		pipelineCollector{service: s},
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// pipelineCollector turns the result of [service.Pipeline] into metrics.
type pipelineCollector struct {
	service *service.Service
}

// Describe sends no descriptions. That makes the collector unchecked, so Collect can describe each metric as it goes.
func (pipelineCollector) Describe(chan<- *prometheus.Desc) {}

func (c pipelineCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	pipeline, err := service.Pipeline.Call(ctx, c.service, struct{}{}, nil)
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}

	metrics := metricWriter(out)
	metrics.addAgent(pipeline.Status)
	for _, input := range pipeline.Inputs {
		metrics.addDevices(input.Name, pipeline.Status.Devices)
	}
	for _, output := range pipeline.Outputs {
		metrics.addOutput(output)
	}
	for _, status := range pipeline.Streams {
		metrics.addStream(status)
	}
	metrics.addPlugins(pipeline.Plugins)
	metrics.addStore(pipeline)
	metrics.addAlerts(pipeline.Alerts)
}

type metricWriter chan<- prometheus.Metric

// add takes labels as pairs of name and value. A name that ends in _total is a counter's.
func (m metricWriter) add(name, help string, value float64, labelPairs ...string) {
	labels := prometheus.Labels{}
	for pair := range slices.Chunk(labelPairs, 2) {
		labels[pair[0]] = strings.ToValidUTF8(pair[1], "?")
	}
	valueType := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		valueType = prometheus.CounterValue
	}
	m <- prometheus.MustNewConstMetric(prometheus.NewDesc("rollcall_"+name, help, nil, labels), valueType, value)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (m metricWriter) addAgent(status view.Status) {
	m.add("concurrency", "How many links may be busy at once.", float64(status.Concurrency))
	m.add("clock_suspect", "Whether readings are being flagged clock_suspect.", oneIf(status.ClockDoubt != ""))
	m.add("reload_failed", "Whether the last reload changed nothing because of mistakes.", oneIf(status.ReloadFailure != ""))
	m.add("slow_stages", "How many stages cannot keep up.", float64(len(status.SlowStages)))
}

// addDevices counts those of the devices that belong to an input.
func (m metricWriter) addDevices(input string, devices []view.DeviceStatus) {
	byQuality := map[sdk.Quality]float64{}
	var demoted float64
	var lastSlot time.Time
	for _, device := range devices {
		if device.Input != input {
			continue
		}
		byQuality[device.Quality]++
		demoted += oneIf(device.Demoted)
		if device.LastSlot.After(lastSlot) {
			lastSlot = device.LastSlot
		}
	}

	for _, quality := range sdk.AllQualities() {
		m.add("devices", "Devices by the quality of their last slot.", byQuality[quality],
			"input", input, "quality", quality.String())
	}
	m.add("devices_demoted", "Devices that are demoted.", demoted, "input", input)
	if !lastSlot.IsZero() {
		seconds := float64(lastSlot.UnixMilli()) / 1000
		m.add("last_slot_timestamp_seconds", "The latest slot that is stored.", seconds, "input", input)
	}
}

func (m metricWriter) addOutput(output view.OutputStatus) {
	labels := []string{"output", output.Name}
	refused := output.DeadLetters + output.Dropped
	m.add("output_delivered_records_total", "Records that the output has stored.", float64(output.Delivered), labels...)
	m.add("output_backlog_records", "Records that wait for the output.", float64(output.Backlog), labels...)
	m.add("output_dead_letters", "Records that the output has refused.", float64(refused), labels...)
	m.add("output_failing", "Whether the output is failing.", oneIf(output.Failure != ""), labels...)
}

// addPlugins counts the processes that share all of their labels as one.
func (m metricWriter) addPlugins(plugins []host.Status) {
	type identity struct{ kind, pluginType, name string }
	restarts := map[identity]int{}
	down := map[identity]bool{}
	for _, plugin := range plugins {
		key := identity{kind: plugin.Kind, pluginType: plugin.Type, name: plugin.Instance}
		restarts[key] += plugin.Restarts
		if !plugin.Running {
			down[key] = true
		}
	}

	for key, count := range restarts {
		labels := []string{"kind", key.kind, "type", key.pluginType, "name", key.name}
		m.add("plugin_up", "Whether the plugin is running.", oneIf(!down[key]), labels...)
		m.add("plugin_restarts_total", "How often the plugin has been restarted.", float64(count), labels...)
	}
}

func (m metricWriter) addStream(status stream.Status) {
	labels := []string{"input", status.Input}
	m.add("stream_running", "Whether a run is open.", oneIf(status.Run != ""), labels...)
	m.add("stream_failing", "Whether the stream's input is failing.", oneIf(status.Failure != ""), labels...)
	m.add("stream_run_samples", "Samples that the open run has stored.", float64(status.Samples), labels...)
	m.add("stream_run_lost_samples", "Samples that the open run has lost.", float64(status.Lost), labels...)
	for name, count := range status.Counters {
		m.add("stream_counted_total", "What the stream's input has counted, such as bad frames.", float64(count),
			"input", status.Input, "counter", name)
	}
}

// addAlerts counts them by name, and not by what they are about.
func (m metricWriter) addAlerts(alerts []alert.Alert) {
	bySeverity := map[string]int{alert.Warning: 0, alert.Critical: 0}
	byName := map[string]int{}
	for _, firing := range alerts {
		count := max(1, firing.Grouped)
		bySeverity[firing.Severity] += count
		byName[firing.Name] += count
	}

	for severity, count := range bySeverity {
		m.add("alerts_firing", "Alerts that are firing.", float64(count), "severity", severity)
	}
	for name, count := range byName {
		m.add("alerts_firing_by_name", "Alerts that are firing, for each name that has any.", float64(count), "name", name)
	}
}

func (m metricWriter) addStore(pipeline view.Pipeline) {
	disk := pipeline.Disk
	for series, usage := range map[string]store.Usage{"readings": disk.Readings, "streams": disk.Streams} {
		m.add("store_series_bytes", "What a series takes on disk.", float64(usage.Bytes), "series", series)
		m.add("store_series_limit_bytes", "What a series may take on disk.", float64(usage.Limit), "series", series)
	}
	m.add("store_bytes", "What the whole store takes on disk.", float64(pipeline.StoreBytes))
	m.add("store_failing", "Whether the store cannot be written.", oneIf(pipeline.Store.Failure != ""))
	m.add("store_damaged_files", "Files that wait for repair.", float64(len(pipeline.Store.Damaged)))
	if pipeline.Store.FreeBytes >= 0 {
		m.add("disk_free_bytes", "The space left on the store's disk.", float64(pipeline.Store.FreeBytes))
	}
	if disk.OutageSeconds != nil {
		m.add("outage_endurance_seconds", "How long every output could at least be down before a reading is lost.",
			float64(*disk.OutageSeconds))
	}
	if disk.StreamOutageSeconds != nil {
		m.add("stream_outage_endurance_seconds", "The same for the samples of a stream that runs all the while.",
			float64(*disk.StreamOutageSeconds))
	}
	if history := pipeline.Store.History; history != nil {
		m.add("store_history_bytes", "What the ledgers, summaries and events take.", float64(history.Bytes))
		m.add("store_history_share_bytes", "What they may take before they get coarser.", float64(history.Share))
	}
}
