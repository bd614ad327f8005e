package view

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// leastMeasured is how many readings it takes for their size to mean something.
const leastMeasured = 200

// Pipeline is a running agent's status without the list of its devices, and its disk.
type Pipeline struct {
	Status
	ReportChoices
	Devices  int                 `json:"devices"`
	Now      map[sdk.Quality]int `json:"now"` // devices by the quality of their last slot
	Site     string              `json:"site"`
	Time     time.Time           `json:"time"`
	Timezone string              `json:"timezone"` // empty for the machine's own
	Offset   int                 `json:"utc_offset_seconds"`
	InFleet  bool                `json:"in_fleet"`
	Inputs   []Input             `json:"inputs"`
	Disk     Disk                `json:"disk"`
}

// Input is a polled input.
type Input struct {
	Name            string  `json:"name"`
	Devices         int     `json:"devices"`
	IntervalSeconds float64 `json:"interval_seconds"`
	Points          []Point `json:"points"`
}

// Point is a point that some of an input's devices have.
type Point struct {
	Name    string `json:"name"`
	Unit    string `json:"unit"`
	Counter bool   `json:"counter"`
	Numeric bool   `json:"numeric"`
}

// Disk is how the store fills.
type Disk struct {
	Readings store.Usage `json:"readings"`
	Streams  store.Usage `json:"streams"`
	// BytesPerDay and OutageSeconds are nil until enough is stored to tell.
	BytesPerDay *int64 `json:"bytes_per_day"`
	// OutageSeconds is how long every output could be down, from now, before a reading is lost.
	OutageSeconds *int64 `json:"outage_seconds"`
}

// Pipeline needs a.Store, and the sources of the pipeline.
func (a Local) Pipeline(ctx context.Context, sources []*sdk.Source) (p Pipeline, err error) {
	p.Status, err = a.Status(ctx)
	if err != nil {
		return p, err
	}
	settings := a.Settings()
	billing, _ := a.Billing() // a report by tariff says what is wrong
	p.ReportChoices = reportChoicesOf(billing, sources)
	p.Site = settings.Site
	p.Time = time.Now().UTC()
	p.Devices = len(sources)
	p.Now = map[sdk.Quality]int{}
	_, p.Offset = p.Time.In(settings.Timezone).Zone()
	if settings.Timezone != time.Local {
		p.Timezone = settings.Timezone.String()
	}
	for _, d := range p.Status.Devices {
		if d.Quality != 0 {
			p.Now[d.Quality]++
		}
	}
	p.Inputs = inputsOf(sources)
	var failures [2]error
	p.Disk.Readings, failures[0] = a.Store.Usage(store.Readings)
	p.Disk.Streams, failures[1] = a.Store.Usage(store.Blocks)
	p.forecast()
	return p, errors.Join(failures[:]...)
}

// inputsOf takes sources that are in the order of their inputs.
func inputsOf(sources []*sdk.Source) []Input {
	inputs := []Input{}
	for i, s := range sources {
		if i == 0 || s.Input != sources[i-1].Input {
			inputs = append(inputs, Input{Name: s.Input, IntervalSeconds: s.Interval.Seconds()})
		}
		in := &inputs[len(inputs)-1]
		in.Devices++
		if in.Devices > 1 && slices.Equal(s.Points, sources[i-1].Points) {
			continue
		}
		for _, p := range s.Points {
			if !slices.ContainsFunc(in.Points, func(known Point) bool { return known.Name == p.Name }) {
				in.Points = append(in.Points, Point{p.Name, p.Unit, p.Counter, p.Type != sdk.String && p.Type != sdk.Bool})
			}
		}
	}
	return inputs
}

// forecast counts what every output has as room, since that goes first at the limit.
func (p *Pipeline) forecast() {
	used := p.Disk.Readings
	rates := map[string]float64{}
	for _, in := range p.Inputs {
		rates[in.Name] = 1 / in.IntervalSeconds
	}
	var perSecond float64
	for _, d := range p.Status.Devices { // in a fleet, only this member's share
		perSecond += rates[d.Input]
	}
	if used.Records < leastMeasured || perSecond == 0 {
		return
	}
	each := float64(used.Bytes) / float64(used.Records)
	room := used.Limit
	if free := p.Store.FreeBytes; free >= 0 {
		if len(p.Streams) > 0 {
			free = max(0, free-max(0, p.Disk.Streams.Limit-p.Disk.Streams.Bytes))
		}
		room = min(room, used.Bytes+free)
	}
	var backlog int64
	for _, o := range p.Outputs {
		backlog = max(backlog, min(o.Backlog, used.Records))
	}
	p.Disk.BytesPerDay = new(int64(each * perSecond * 24 * 3600))
	p.Disk.OutageSeconds = new(int64(max(0, float64(room)/each-float64(backlog)) / perSecond))
}
