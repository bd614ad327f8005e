package view

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// minForecastReadings is how many readings must be stored before their average size is used for a forecast.
const minForecastReadings = 200

// Pipeline is a running agent's status without the list of its devices, and its disk.
type Pipeline struct {
	Status
	ReportChoices
	Devices int `json:"devices"`
	// Now counts the devices by the quality of their last slot.
	Now  map[sdk.Quality]int `json:"now"`
	Site string              `json:"site"`
	Time time.Time           `json:"time"`
	// Timezone is empty for the machine's own.
	Timezone string `json:"timezone"`
	Offset   int    `json:"utc_offset_seconds"`
	// HasMembers tells the console that [Site.Members] has an answer.
	HasMembers bool    `json:"in_fleet"`
	Inputs     []Input `json:"inputs"`
	Disk       Disk    `json:"disk"`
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

// Pipeline describes the agent in which it is called. It waits for no peer.
func (s Site) Pipeline(ctx context.Context) (Pipeline, error) {
	status, err := s.Folder.Status(ctx)
	if err != nil {
		return Pipeline{}, err
	}
	sources, err := s.Folder.Sources(ctx)
	if err != nil {
		return Pipeline{}, err
	}
	disk, err := diskUsage(s.Folder.Store)
	if err != nil {
		return Pipeline{}, err
	}
	settings := s.Folder.Settings()
	billing, _ := s.Folder.Billing() // a report by tariff says what is wrong

	pipeline := Pipeline{
		Status:        status,
		ReportChoices: reportChoicesOf(billing, sources),
		Devices:       len(sources),
		Now:           map[sdk.Quality]int{},
		Site:          settings.Site,
		Time:          time.Now().UTC(),
		HasMembers:    !s.Peers.Roster().IsEmpty(),
		Inputs:        inputsOf(sources),
		Disk:          disk,
	}
	_, pipeline.Offset = pipeline.Time.In(settings.Timezone).Zone()
	if settings.Timezone != time.Local {
		pipeline.Timezone = settings.Timezone.String()
	}
	for _, device := range status.Devices {
		if device.Quality != 0 {
			pipeline.Now[device.Quality]++
		}
	}
	pipeline.forecast()
	return pipeline, nil
}

func diskUsage(st *store.Store) (Disk, error) {
	readings, err := st.Usage(store.Readings)
	if err != nil {
		return Disk{}, err
	}
	streams, err := st.Usage(store.Blocks)
	if err != nil {
		return Disk{}, err
	}
	return Disk{Readings: readings, Streams: streams}, nil
}

// inputsOf takes sources that are in the order of their inputs.
func inputsOf(sources []*sdk.Source) []Input {
	inputs := []Input{}
	for i, source := range sources {
		if i == 0 || source.Input != sources[i-1].Input {
			inputs = append(inputs, Input{Name: source.Input, IntervalSeconds: source.Interval.Seconds()})
		}
		input := &inputs[len(inputs)-1]
		input.Devices++
		// Most devices have the points of the one before.
		if input.Devices == 1 || !slices.Equal(source.Points, sources[i-1].Points) {
			input.addPoints(source.Points)
		}
	}
	return inputs
}

func (i *Input) addPoints(points []sdk.Point) {
	for _, point := range points {
		if slices.ContainsFunc(i.Points, func(p Point) bool { return p.Name == point.Name }) {
			continue
		}
		i.Points = append(i.Points, Point{
			Name:    point.Name,
			Unit:    point.Unit,
			Counter: point.Counter,
			Numeric: point.Type != sdk.String && point.Type != sdk.Bool,
		})
	}
}

// forecast sets how fast the disk fills, and how long an outage of the outputs the disk could buffer. Readings that
// every output has stored count as free space, since they are removed first at the limit.
func (p *Pipeline) forecast() {
	usage := p.Disk.Readings
	perSecond := p.readingsPerSecond()
	if usage.Records < minForecastReadings || perSecond == 0 {
		return
	}

	var backlog int64
	for _, output := range p.Outputs {
		backlog = max(backlog, min(output.Backlog, usage.Records))
	}
	bytesPerReading := float64(usage.Bytes) / float64(usage.Records)
	readingsLeft := max(0, float64(p.roomForReadings())/bytesPerReading-float64(backlog))

	const secondsPerDay = 24 * 3600
	p.Disk.BytesPerDay = new(int64(bytesPerReading * perSecond * secondsPerDay))
	p.Disk.OutageSeconds = new(int64(readingsLeft / perSecond))
}

// readingsPerSecond counts only the devices that this agent polls.
func (p *Pipeline) readingsPerSecond() float64 {
	rates := map[string]float64{}
	for _, input := range p.Inputs {
		rates[input.Name] = 1 / input.IntervalSeconds
	}
	var total float64
	for _, device := range p.Status.Devices {
		total += rates[device.Input]
	}
	return total
}

// roomForReadings returns the bytes that readings can take, within both their limit and the disk's free space.
func (p *Pipeline) roomForReadings() int64 {
	free := p.Store.FreeBytes
	if free < 0 { // it is not known
		return p.Disk.Readings.Limit
	}
	if len(p.Streams) > 0 {
		reservedForStreams := max(0, p.Disk.Streams.Limit-p.Disk.Streams.Bytes)
		free = max(0, free-reservedForStreams)
	}
	return min(p.Disk.Readings.Limit, p.Disk.Readings.Bytes+free)
}
