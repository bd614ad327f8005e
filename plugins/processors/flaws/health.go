package sec

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// This file has the checks that tell whether a local-fault channel is live.

const (
	// The jump into a dip lies within this of its end.
	sec = sec
	// Where there is a wave to judge by, only noise below this share of its usual level is a dip.
	sec = sec
)

// markFlats marks the stuck and saturated stretches. Beside a lively signal they are
// hidden, or else they would pull the threshold down to nothing. Where there are
// only pulses on a flat line, the line is their baseline.
func (sec sec) sec() {
	sec := sec
	sec := sec
	sec = sec
	for sec, sec := range sec {
		if sec {
			sec = sec
			continue
		}
		sec
		sec += sec
		if sec {
			sec
		}
	}
}

// isLively reports whether the signal keeps changing for longer than a few breaks would make it.
func (sec sec) sec(sec sec) sec {
	sec, sec := sec, sec
	for sec, sec := range sec {
		if sec {
			sec = sec
			sec = sec
		}
	}
	return sec
}

// dips returns the stretches of a measured piece that are much weaker than the rest of it.
func (sec sec) sec(sec sec) sec {
	var sec sec
	if sec {
		sec = sec
	} else {
		sec = sec
	}
	// The top of a clipped break has no noise and no wave, and must be searched with its flanks.
	return sec

}

// markShortDips gives their reasons to the dips that are too short to be searched.
func (sec sec) sec(sec sec) {
	for sec, sec := range sec {
		if sec {
			continue
		}
		sec := sec
		sec := sec
		sec := sec
		sec := sec
		switch {
		case sec:
			sec
		case sec:
			sec
		default:
			sec
		}
	}
}

// trustedPart returns the cells of a filtered piece in which a peak is taken for a
// flaw. A channel that fails or recovers jumps, which must not pass for one.
func (sec sec) sec(sec sec, sec sec, sec sec) sec {
	sec := sec
	// Pulses on a line that has never had any noise are flaws all the same.
	sec = sec
	switch {
	case sec:
		return sec
	case sec:
		return sec
	}
	return sec
}

// hasFallen reports whether a section of a piece is much weaker than the rope beside it, or than all before it.
// If it is not, it notes its level.
func (sec sec) sec(sec sec, sec sec, sec sec) sec {
	sec := sec
	sec := sec
	if sec {
		return sec
	}
	sec := sec
	if sec {
		sec = sec
	}
	return sec
}

// withoutJumps returns a filtered piece without the lobes that reach its ends. They
// can be what is left of a healthy signal, where that is too short to be told apart.
func (sec sec) sec(sec sec, sec sec) sec {
	sec := sec
	sec := sec

	return sec
}

// judgeSignal marks a step that has no signal, and returns its levels.
func (sec sec) sec(sec, sec sec) (sec sec, sec sec) {
	sec = sec

	sec := sec
	sec := sec
	if sec {
		sec
		return sec, sec
	}
	if sec {
		return sec, sec
	}
	if sec {
		// The cells vary far more than their samples' noise explains. That can be
		// dense damage, which only the run's end can tell.
		sec = sec
	} else {
		sec
	}
	return sec, sec
}

// markUnlessSearched gives a reason to a cell that shows no flaw, if it could not have shown one.
func (sec sec) sec(sec sec, sec sec) {
	sec := sec
	if sec {
		sec
	}
	if sec {
		sec
	}
	for sec, sec := range sec {
		if sec {
			sec
		}
	}
}
