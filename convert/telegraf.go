package convert

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
)

// schedule is when an input polls.
type schedule struct{ interval, offset duration }

// readTelegraf builds the pipeline for a whole file. What it cannot carry over goes into the root's report.
func readTelegraf(root *section) *pipeline {
	tags := readTags(root.table("tags"))
	maps.Copy(tags, readTags(root.table("global_tags")))
	defaults, host := readAgent(root.table("agent"))
	if host != "" {
		tags["host"] = host
	}

	p := &pipeline{}
	inputs := root.table("inputs")
	for _, s := range inputs.tables("modbus") {
		readModbus(s, p, defaults, tags)
	}
	p.extractSite()
	p.makeNamesValid()
	dropRemaining(inputs, "inputs other than modbus")

	readOutputs(root.table("outputs"), p)
	dropRemaining(root.table("processors"), "processors; values and names are stored without what these do to them")
	dropRemaining(root.table("aggregators"), "aggregators; `rollcall report` gives sums and means")
	dropRemaining(root.table("secretstores"), "secret stores")
	root.reportUnread()

	if len(p.inputs) > 0 {
		root.reportDifference("each line gains the tags site and device, so it starts a new series, and the fields quality, flags and collected_at")
		root.reportDifference("a line's time is its planned slot, and failed polls go to the measurements anomalies and outages")
		root.reportDifference("no point is known to be a running total; add counter = true to those that `rollcall report` should book")
	}
	return p
}

// readAgent returns the schedule that inputs inherit, and the value of the tag "host" if there is to be one.
func readAgent(agent *section) (defaults schedule, host string) {
	const defaultInterval = 10 * time.Second // Telegraf's
	defer agent.reportUnread()

	defaults = readSchedule(agent, schedule{interval: duration{Duration: defaultInterval}})
	isAligned := takeAs(agent, "round_interval", "true or false", true)
	if !isAligned {
		agent.reportDifference("polls are always aligned to the interval, as with round_interval = true")
	}

	host = agent.text("hostname")
	if agent.flag("omit_hostname") {
		return defaults, ""
	}
	if host == "" {
		agent.reportDifference("there is no host tag, unless you add it to each input's tags")
	}
	return defaults, host
}

func readOutputs(outputs *section, p *pipeline) {
	for _, s := range outputs.tables("influxdb") {
		readInflux(s, p, readInfluxV1Target)
	}
	for _, s := range outputs.tables("influxdb_v2") {
		readInflux(s, p, readInfluxV2Target)
	}
	for _, s := range outputs.tables("file") {
		readFileOutput(s, p)
	}
	dropRemaining(outputs, "outputs other than influxdb, influxdb_v2 and file")
}

// dropRemaining reports each plugin in a section that has not been read.
func dropRemaining(plugins *section, description string) {
	for _, name := range plugins.keys() {
		plugins.child(name, nil).reportDropped("%s", description)
	}
}

func readSchedule(s *section, inherited schedule) schedule {
	const minInterval, maxInterval = 100 * time.Millisecond, 24 * time.Hour
	when := schedule{
		interval: cmp.Or(s.duration("interval"), inherited.interval),
		offset:   cmp.Or(s.duration("collection_offset"), inherited.offset),
	}
	if when.interval.variable != "" {
		return when
	}

	clamped := min(max(when.interval.Duration, minInterval), maxInterval)
	if clamped != when.interval.Duration {
		s.reportDifference("the interval is %s, since Rollcall's run from 100ms to 24h", duration{Duration: clamped})
		when.interval.Duration = clamped
	}
	when.offset.Duration %= when.interval.Duration
	return when
}

// validName returns a name that a point or a tag may have. It adds the suffix to one that is reserved.
func validName(name, suffix string) string {
	name = strings.TrimLeft(name, "_")
	if name == "" || naming.IsReservedColumn(name) {
		return strings.TrimPrefix(name+"_"+suffix, "_")
	}
	return name
}

// readTags reads the whole section as tags. A site keeps its name, since it may become the agent's.
func readTags(s *section) map[string]string {
	tags := map[string]string{}
	for _, key := range s.keys() {
		name := key
		if key != "site" {
			name = validName(key, "tag")
		}
		if name != key {
			s.reportDifference("the tag %q is called %q, since its name is reserved", key, name)
		}
		tags[name] = s.text(key)
	}
	return tags
}
