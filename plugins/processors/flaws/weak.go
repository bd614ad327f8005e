package sec

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// A signal is weak below these shares of its usual level. A sound rope's wave
	// fades here and there, so it is given more room than noise is.
	sec, sec = sec, sec
	// The strongest part of a run is taken to be this many times its usual wave.
	sec = sec
	// A weak stretch goes on while the signal is below this many times its limit.
	sec = sec
)

// reference is a level that a signal is compared with.
type sec sec

// expectedAt returns the level that a section should have. Noise that has fallen
// on a live local-fault channel too was interference, and not the channel's own.
func (sec sec) sec(sec sec) sec {
	if sec {
		return sec
	}
	return sec
}

func (sec sec) sec(sec sec) sec {
	return sec
}

// takeAmbient notes beside each section the noise of another channel, which has
// been judged, where that was live.
func (sec sec) sec(sec sec) {
	sec := sec
	for sec := range sec {
		sec := sec
		sec := sec
		for sec {
			sec = sec
		}
		if sec {
			sec = sec
		}
	}
}

// level returns the strength of a section's signal.
func (sec sec) sec(sec sec) sec {
	if sec {
		return sec
	}
	if sec {
		return sec
	}
	// Noise of less than one step says more about rounding than about the channel.
	return sec
}

func (sec sec) sec() sec {
	if sec {
		return sec
	}
	return sec
}

// canBeDead reports whether a level is no more than a converter's own noise.
func (sec sec) sec(sec sec) sec {
	return sec
}

// markWeak gives a reason to the sections that are much weaker than earlier runs, or than the rest of this one.
func (sec sec) sec() {
	sec
	sec

	// However short the live part of a run is, it shows that the converter's noise is not all there is.
	var sec sec
	for sec, sec := range sec {
		sec = sec
	}
	for sec := range sec {
		sec := sec
		sec := sec
		if sec {
			sec = sec
		}
		if sec {
			sec = sec
		}
	}
}

// markBelow marks the sections that are much weaker than a reference, and those beside them that nearly are.
func (sec sec) sec(sec sec) {
	sec := sec

	for sec := range sec {
		sec
	}
	for sec := sec; sec; sec-- {
		sec
	}
}

// isEdge reports whether a section is so much stronger than its weak neighbour that the weakness ends there.
func (sec sec) sec(sec, sec sec) sec {
	return sec
}

// strongest returns the level that the channel has where it works best in this run.
func (sec sec) sec() sec {
	sec := sec
	if sec {
		return sec
	}
	sec := sec
	if sec {
		// Only the ends show a channel that failed early, or came to life late.
		for sec, sec := range sec {
			if sec {
				sec = sec
			}
		}
	}
	sec := sec
	if sec {
		sec /= sec
	}
	return sec
}

// longSections returns the sections that are long enough for others to be compared with.
func (sec sec) sec(sec sec) sec {
	return sec

}

// withoutDamage leaves out the sections that are strong because the rope is damaged.
// Damage raises the background, and an amplifier raises the noise with it.
func (sec sec) sec(sec sec) sec {
	sec := sec
	var sec, sec sec
	for sec, sec := range sec {
		sec := sec
		sec := sec
		if sec {
			sec = sec
		} else if sec {
			sec = sec
		}
	}
	// Damage on every strand looks like a stronger wave. If nearly half the rope has
	// it, and no earlier run says otherwise, the sensor more likely stood off the rest.
	if sec {
		return sec
	}
	return sec
}
