package readinglog

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// knownSources has a description of each device for which one could be found. Outages for lost records are made from it.
type knownSources map[ledger.Key]*sdk.Source

func (k knownSources) add(source *sdk.Source) { k[ledger.KeyOf(source)] = source }

// outage returns a run as an outage. If no known source matches the run, it builds one from the ledger's data.
func (k knownSources) outage(key ledger.Key, run ledger.Run) *sdk.Outage {
	if !describes(k[key], run) {
		k[key] = sourceFor(key, run, k[key])
	}
	return &sdk.Outage{Source: k[key], From: run.From, To: run.To, Quality: run.Quality, Reason: run.Reason}
}

// describes reports whether a source, which may be nil, has a run's schedule and points.
func describes(source *sdk.Source, run ledger.Run) bool {
	if source == nil || source.Interval != run.Interval || source.Offset != run.Schedule().Offset {
		return false
	}
	if run.Layout == nil {
		return true
	}
	return slices.EqualFunc(source.Points, run.Layout.Names, func(p sdk.Point, name string) bool { return p.Name == name })
}

// sourceFor makes a source for a run. It takes what the run does not say from another source of the device, if there is one.
func sourceFor(key ledger.Key, run ledger.Run, other *sdk.Source) *sdk.Source {
	source := sourceOfKey(key)
	source.Interval = run.Interval
	source.Offset = run.Schedule().Offset
	if other != nil {
		source.Tags = other.Tags
		source.Points = other.Points
		source.Meter = other.Meter
	}
	if run.Layout == nil {
		return source
	}
	var points []sdk.Point
	for _, name := range run.Layout.Names {
		points = append(points, sdk.Point{Name: name, Type: sdk.String})
	}
	return source.WithPoints(points)
}

// outagesWithin returns the outages that l has within the runs of another ledger, which is all in memory.
func (k knownSources) outagesWithin(l, within *ledger.Ledger) ([]*sdk.Outage, error) {
	from, to := catalog.Span{First: math.MinInt64, Last: math.MaxInt64 - 1}.Period()
	var outages []*sdk.Outage
	for _, key := range within.Keys() {
		runs, _ := within.Runs(key, from, to) // It has no file that could fail.
		for _, run := range runs {
			parts, err := l.Runs(key, run.From, run.To)
			if err != nil {
				return nil, err
			}
			for _, part := range parts {
				part = part.Within(run.From, run.To)
				if !part.Outage || part.Slots() == 0 {
					continue
				}
				if part.Quality == run.Quality {
					// l merges adjacent runs and keeps the first reason, which may name other outputs.
					part.Reason = run.Reason
				}
				outages = append(outages, k.outage(key, part))
			}
		}
	}
	return outages, nil
}
