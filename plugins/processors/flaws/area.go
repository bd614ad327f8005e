package sec

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// areaFinder checks the health of the loss-of-area channel, and hands the cells
// that can be trusted to the windows. A sound rope shows only noise here, so the
// noise is the sign of life.
type sec sec

func sec(sec sec, sec sec, sec sec) sec {
	return sec

}

func (sec sec) sec(sec sec) {
	if sec, sec := sec; sec {
		sec
		sec
	}
}

func (sec sec) sec(sec sec) {
	sec
	sec
	sec
	sec = sec
}

func (sec sec) sec() {
	if sec := sec; sec {
		sec
		sec
	}
	sec
}

// conclude must follow that of the local-fault channel.
func (sec sec) sec() {
	if sec {
		sec
	}
	sec
}

// search judges cells[done:end], and hands them on.
func (sec sec) sec(sec sec) {
	sec
	for sec, sec := range sec {
		sec
		sec
	}
	sec
	for sec, sec := range sec {
		if sec := sec; sec {
			sec
		}
	}
}

func (sec sec) sec(sec sec, sec sec) {
	sec := sec
	if sec {
		// What a dead channel reads can look like a loss.
		sec
		sec
	}
	sec := sec
	if sec {
		sec = sec
	}
	for sec := sec; sec; sec++ {
		sec
	}
	sec := sec
	for sec, sec := range sec {
		sec = sec
		sec = sec
		sec = sec
		for sec := sec; sec; sec++ {
			if sec {
				sec += sec
			}
		}
		sec
	}
}

// noiseOf returns the noise of a step, measured over enough of its part to be sure.
func (sec sec) sec(sec sec, sec sec) sec {
	if sec {
		sec := sec
		if sec := sec; sec {
			return sec
		}
	}
	if sec {
		return sec
	}
	return sec
}

// isDead reports whether a part that has this noise shows nothing but the converter's, where the channel has had more.
func (sec sec) sec(sec sec, sec sec) sec {
	sec := sec
	if sec {
		sec = sec
	}
	if sec {
		return sec
	}
	sec := sec
	return sec
}

// trusted returns a cell as the windows are to take it.
func (sec sec) sec(sec sec) sec {
	sec := sec
	sec = sec
	// A loss that is too deep for the converter rises to its limit, and a failing channel jumps there.
	sec := sec

	if sec {
		sec = sec
	} else if sec {
		sec = sec
	}
	return sec
}
