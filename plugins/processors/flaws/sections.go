package flaws

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// Neighbouring sections whose levels are within this ratio are kept as one.
const alikeRatio = 1.1

// section holds the levels of a searched stretch, before scaling.
type section struct {
	from, to int64 // cells
	samples  int64 // how many of its samples were searched
	// The root mean square of the strand wave, and of the noise of one sample.
	wave, noise float64
	// On the loss-of-area channel these are 0.
	background, threshold float64
	// On the loss-of-area channel, this is the noise of a live local-fault channel here, or 0.
	ambient float64
	periods periods // of the wave

	periodic bool // the wave sets the background
	drifting bool // the drift sets the background
	dip      bool // its signal fell or rose abruptly
	faded    bool // its wave is low, but only because of a fade
	jumps    bool // it is a dip that begins or ends with a jump
	short    bool // its piece is so short that one break can raise its background
	rough    bool
	usual    float64         // if it is rough, the background that it should have
	reason   findings.Reason // why it does not count as searched after all
}

// merge extends a section by the next, if the next adjoins it and has the same flags and similar levels.
func (sec *section) merge(next section) (merged bool) {
	sameKind := sec.reason == next.reason && sec.drifting == next.drifting && sec.short == next.short &&
		sec.dip == next.dip && sec.jumps == next.jumps
	sameLevels := alike(sec.wave, next.wave) && alike(sec.noise, next.noise) &&
		alike(sec.background, next.background) && alike(sec.periods.first, next.periods.first)
	if sec.to != next.from || !sameKind || !sameLevels {
		return false
	}

	sec.to = next.to
	sec.samples += next.samples
	weight := float64(next.samples) / float64(sec.samples)
	sec.wave += weight * (next.wave - sec.wave)
	sec.noise += weight * (next.noise - sec.noise)
	sec.background += weight * (next.background - sec.background)
	sec.periods.first += weight * (next.periods.first - sec.periods.first)
	if !alike(sec.periods.second, next.periods.second) {
		sec.periods.second = 0
	}
	return true
}

func alike(a, b float64) bool { return a <= alikeRatio*b && b <= alikeRatio*a }

// isLive reports whether nothing has been found wrong with the section so far.
func (sec *section) isLive() bool { return sec.reason == "" && !sec.rough }

// sectionList is some sections of one channel, in the order of the run.
type sectionList []section

// cellRange is the cells [from, to) of a run.
type cellRange struct{ from, to int64 }

// withReason returns a copy of the sections in which the rope within the ranges has the given reason, unless
// it already had one. The ranges must be in ascending order. Sections are cut at the ends of the ranges.
func (l sectionList) withReason(ranges []cellRange, reason findings.Reason) sectionList {
	var marked sectionList
	for _, sec := range l {
		for sec.from < sec.to {
			for len(ranges) > 0 && ranges[0].to <= sec.from {
				ranges = ranges[1:]
			}

			head := sec
			switch {
			case len(ranges) == 0 || sec.reason != "":
				// The rest of the section stays as it is.
			case ranges[0].from > sec.from:
				head.to = min(sec.to, ranges[0].from)
			default:
				head.to = min(sec.to, ranges[0].to)
				head.reason = reason
			}
			share := float64(head.to-head.from) / float64(sec.to-sec.from)
			head.samples = int64(float64(sec.samples) * share)

			marked = append(marked, head)
			sec.from = head.to
			sec.samples -= head.samples
		}
	}
	return marked
}

// joined joins the adjoining sections for which same is true. A joined section has the highest background of
// its parts.
func (l sectionList) joined(same func(a, b *section) bool) sectionList {
	var joined sectionList
	for _, sec := range l {
		if len(joined) > 0 {
			last := &joined[len(joined)-1]
			if last.to == sec.from && same(last, &sec) {
				last.to = sec.to
				last.samples += sec.samples
				last.background = max(last.background, sec.background)
				continue
			}
		}
		joined = append(joined, sec)
	}
	return joined
}

// live returns a copy of the sections with which nothing has been found wrong so far.
func (l sectionList) live() sectionList {
	return slices.DeleteFunc(slices.Clone(l), func(sec section) bool { return !sec.isLive() })
}

func backgroundOf(sec section) float64 { return sec.background }

func noiseOf(sec section) float64 { return sec.noise }

func (l sectionList) samples() int64 {
	var samples int64
	for _, sec := range l {
		samples += sec.samples
	}
	return samples
}

// These quantiles of a run's sections are compared with each other.
const (
	lowQuantile    = 0.1
	medianQuantile = 0.5
	highQuantile   = 0.9
)

// quantile sorts the sections by a measure, and returns the one at the given quantile of their samples.
func (l sectionList) quantile(share float64, measure func(section) float64) section {
	sorted := slices.SortedStableFunc(slices.Values(l), func(a, b section) int {
		return cmp.Compare(measure(a), measure(b))
	})
	below := share * float64(l.samples())
	for _, sec := range sorted {
		below -= float64(sec.samples)
		if below <= 0 {
			return sec
		}
	}
	return section{}
}
