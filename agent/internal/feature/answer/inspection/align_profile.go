package inspection

import (
	"math"
	"sort"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// profile is what a run can be aligned by. Its spans are of positions, and not of travel.
type profile struct {
	run        *Run
	visibility *visibility
	extent     span
	// levels is nil if the run has no signature of any use.
	levels *levels
	// strength is the usual height of the rope's own signal, or 0 if it is not known.
	strength float64
	// landmarks are in order, and classes has them by class.
	landmarks []*landmark
	classes   map[flawClass][]*landmark
}

const (
	// A landmark's scatter is minScatterMM, half a sample, and a part of its width.
	minScatterMM      = 1
	scatterWidthParts = 40
	// A landmark's density is measured among this many of its class on each side.
	clusterNeighbours = 2
)

// landmark is a flaw whose centre is known.
type landmark struct {
	*Flaw
	// scatter is how far apart two runs usually place it.
	scatter float64
	// density is the number of flaws of its class for each millimetre around it.
	density float64
}

func loadProfile(reader *store.Reader, r *Run) (*profile, error) {
	events, err := reader.Events.OfRun(r.Run, findings.TypeSignature)
	if err != nil {
		return nil, err
	}
	var parts []findings.Signature
	for _, e := range events {
		parts = append(parts, findings.ParseSignature(e.Fields))
	}
	return newProfile(r, parts), nil
}

func newProfile(r *Run, parts []findings.Signature) *profile {
	p := &profile{
		run:        r,
		visibility: newVisibility(r),
		extent:     r.axis.positionsOf(span{from: 0, to: r.Measured()}),
		classes:    map[flawClass][]*landmark{},
	}
	p.findLandmarks()
	p.measureDensities()

	signature := newLevels(p, parts)
	if signature == nil {
		return p
	}
	p.strength = signature.median()
	varies := signature.centre()
	if varies {
		signature.measureCorrelationLength()
		p.levels = signature
	}
	return p
}

func (p *profile) findLandmarks() {
	for _, f := range p.run.alignedFlaws(Alignment{}) {
		if f.Kind == findings.TypeRough || f.Partial || f.Position < p.extent.from || f.Position > p.extent.to {
			continue
		}
		scatter := minScatterMM + p.run.axis.spacing()/2 + math.Abs(f.Width)/scatterWidthParts
		flaw := &landmark{Flaw: f, scatter: scatter}
		p.landmarks = append(p.landmarks, flaw)
		p.classes[f.class()] = append(p.classes[f.class()], flaw)
	}
}

func (p *profile) measureDensities() {
	inspected := max(p.run.Inspected(), 1)
	for _, flaws := range p.classes {
		overall := float64(len(flaws)) / inspected
		for i, flaw := range flaws {
			// In a cluster, a chance match is far more likely than the whole run suggests.
			cluster := flaws[max(i-clusterNeighbours, 0):min(i+clusterNeighbours+1, len(flaws))]
			length := cluster[len(cluster)-1].Position - cluster[0].Position
			flaw.density = max(overall, float64(len(cluster)-1)/(length+DefaultTolerance))
		}
	}
}

// landmarksIn returns those of some sorted landmarks that lie in a span.
func landmarksIn(flaws []*landmark, s span) []*landmark {
	from := sort.Search(len(flaws), func(i int) bool { return flaws[i].Position >= s.from })
	to := sort.Search(len(flaws), func(i int) bool { return flaws[i].Position > s.to })
	return flaws[from:max(from, to)]
}

// around returns up to count landmarks of f's class on each side of a position.
func (p *profile) around(f *Flaw, position float64, count int) []*landmark {
	flaws := p.classes[f.class()]
	at := sort.Search(len(flaws), func(i int) bool { return flaws[i].Position >= position })
	return flaws[max(at-count, 0):min(at+count, len(flaws))]
}

// nearest returns the landmark of f's class that is nearest to a position, or nil.
func (p *profile) nearest(f *Flaw, position float64) *landmark {
	var nearest *landmark
	for _, flaw := range p.around(f, position, 1) {
		if nearest == nil || math.Abs(flaw.Position-position) < math.Abs(nearest.Position-position) {
			nearest = flaw
		}
	}
	return nearest
}
