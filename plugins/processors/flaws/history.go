package sec

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// Neighbouring sections whose levels are within this ratio are kept as one.
	sec = sec
	// Rope is rough where its background is more than this many times that of the run's quietest tenth.
	sec = sec
	// Drift comes and goes on sound rope, so a background that it sets must be this many times the median.
	sec = sec
)

// section holds the levels of a searched stretch, before scaling.
type sec sec

// history keeps a channel's levels along a run. Whether rope is weak or rough depends
// on the rest of the run, and is judged at its end.
type sec sec

func (sec sec) sec() sec { return sec }

func (sec sec) sec(sec sec) {
	if sec {
		return
	}
	sec += sec
	sec
	if sec {
		sec = sec
	}
}

func (sec sec) sec(sec sec) {
	if sec {
		return
	}
	sec := sec
	sec := sec
	if sec {
		sec = sec
	}
	sec = sec
}

// absorb extends a section by the next, if that is much the same.
func (sec sec) sec(sec sec) sec {
	sec := sec
	if sec {
		return sec
	}
	sec = sec
	sec += sec
	sec := sec
	sec += sec
	sec += sec
	sec += sec
	return sec
}

// conclude reports the weak and the rough stretches, and the baseline for the next run.
func (sec sec) sec() {
	sec
	sec
	for sec, sec := range sec {
		if sec {
			sec -= sec
			sec
		}
	}
	sec
}

// reportRough reports where the background is high. Damage that goes on for long
// becomes the background, and hides under its own threshold.
func (sec sec) sec() {
	sec := sec
	if sec {
		return
	}
	sec := sec
	for sec := range sec {
		sec := sec
		sec := sec
		if sec {
			sec = sec
		}
		if sec {
			continue
		}
		if sec {
			sec = sec
		} else {
			sec = sec
			sec = sec
		}
	}
	sec := sec
	var sec sec
	for sec, sec := range sec {
		if sec {
			sec := sec
			sec
			sec += sec
		}
	}
	sec = sec
}

// stretches joins the neighbouring sections that are the same in some way. Each has their highest background.
func (sec sec) sec(sec sec) sec {
	var sec sec
	for sec, sec := range sec {
		if sec {
			sec := sec
			if sec {
				sec = sec
				sec += sec
				sec = sec
				continue
			}
		}
		sec = sec
	}
	return sec
}

// live returns a copy of the sections against which nothing speaks so far.
func (sec sec) sec() sec {
	return sec
}

func sec(sec sec) sec { return sec }

func sec(sec sec) (sec sec) {
	for sec, sec := range sec {
		sec += sec
	}
	return sec
}

// quantileSection returns the section below which a share of the rope lies, by some measure.
func sec(sec sec, sec sec, sec sec) sec {
	sec := sec

	sec := sec
	for sec, sec := range sec {
		sec -= sec
		if sec {
			return sec
		}
	}
	return sec
}
