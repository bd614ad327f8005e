package view

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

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
	disk, err := diskOf(s.Folder.Store)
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
	return pipeline, nil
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
