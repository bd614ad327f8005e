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

func readTelegraf(root *section) *pipeline {
	p := &pipeline{}
	tags := root.table("tags").tags()
	maps.Copy(tags, root.table("global_tags").tags())

	agent := root.table("agent")
	when := readSchedule(agent, schedule{interval: duration{Duration: 10 * time.Second}})
	if !take(agent, "round_interval", "true or false", true) {
		agent.differs("polls are always aligned to the interval, as with round_interval = true")
	}
	switch host := agent.text("hostname"); {
	case agent.flag("omit_hostname"):
	case host != "":
		tags["host"] = host
	default:
		agent.differs("there is no host tag, unless you add it to each input's tags")
	}
	agent.finish()

	inputs := root.table("inputs")
	for _, s := range inputs.tables("modbus") {
		readModbus(s, p, when, tags)
	}
	p.settleNames()
	loseOthers(inputs, "inputs other than modbus")

	outputs := root.table("outputs")
	for _, kind := range []string{"influxdb", "influxdb_v2"} {
		for _, s := range outputs.tables(kind) {
			readInflux(s, p, kind == "influxdb_v2")
		}
	}
	for _, s := range outputs.tables("file") {
		readFile(s, p)
	}
	loseOthers(outputs, "outputs other than influxdb, influxdb_v2 and file")
	loseOthers(root.table("processors"), "processors; values and names are stored without what these do to them")
	loseOthers(root.table("aggregators"), "aggregators; `rollcall report` gives sums and means")
	loseOthers(root.table("secretstores"), "secret stores")
	root.finish()

	if len(p.inputs) > 0 {
		root.differs("each line gains the tags site and device, so it starts a new series, and the fields quality, flags and collected_at")
		root.differs("a line's time is its planned slot, and failed polls go to the measurements anomalies and outages")
		root.differs("no point is known to be a running total; add counter = true to those that `rollcall report` should book")
	}
	return p
}

func loseOthers(group *section, what string) {
	for _, name := range group.keys() {
		group.child(name, nil).lose("%s", what)
	}
}

func readSchedule(s *section, inherited schedule) schedule {
	const shortest, longest = 100 * time.Millisecond, 24 * time.Hour
	when := schedule{cmp.Or(s.duration("interval"), inherited.interval), cmp.Or(s.duration("collection_offset"), inherited.offset)}
	if when.interval.variable != "" {
		return when
	}
	if within := min(max(when.interval.Duration, shortest), longest); within != when.interval.Duration {
		s.differs("the interval is %s, since Rollcall's run from 100ms to 24h", duration{Duration: within})
		when.interval.Duration = within
	}
	when.offset.Duration %= when.interval.Duration
	return when
}

// allowed returns a name that a point or a tag may have.
func allowed(name, suffix string) string {
	name = strings.TrimLeft(name, "_")
	if name == "" || naming.IsReservedColumn(name) {
		return strings.TrimPrefix(name+"_"+suffix, "_")
	}
	return name
}

// tags reads the whole section as tags. A site keeps its name, since it may become the agent's.
func (s *section) tags() map[string]string {
	tags := map[string]string{}
	for _, key := range s.keys() {
		name := key
		if key != "site" {
			name = allowed(key, "tag")
		}
		if name != key {
			s.differs("the tag %q is called %q, since its name is reserved", key, name)
		}
		tags[name] = s.text(key)
	}
	return tags
}
