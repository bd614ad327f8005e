package sec

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// The drift is fitted across a hole up to this long. A longer one divides the rope into pieces.
	sec = sec
	// In a shorter piece a flaw cannot be told from drift or from the wave.
	sec = sec
	// A piece is divided at its dips, and its parts at theirs, up to this many times.
	sec = sec

	// The background is the highest of the strand wave and these.
	sec = sec // 6.4 standard deviations of normal noise
	sec = sec // of the converter's smallest step
	sec = sec // what fitting lines to a curve can leave
)

// faultFinder finds broken wires on a local-fault channel.
type sec sec

func sec(sec sec, sec sec) sec {
	sec := sec

	if sec {
		sec = sec
	}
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
	sec
}

// halt searches nearly all that is in view. A flaw that lies under the sensor stays open.
func (sec sec) sec() {
	sec := sec
	sec
	// A short last piece waits for the rest of it.
	for sec := sec; sec; sec = sec {
		if sec {
			sec = sec
		}
	}
	if sec {
		sec
		sec
	}
}

func (sec sec) sec() {
	sec := sec
	sec = sec
	sec
}

// search looks for flaws in cells[done:end].
func (sec sec) sec(sec sec) {
	sec = sec
	sec
	sec
	sec = sec
	sec
	sec
}

// nextPiece returns the first stretch of s that begins and ends with a seen cell
// and has no long hole. It is empty if there is none.
func (sec sec) sec(sec sec) sec {
	sec := sec
	for sec {
		sec++
	}
	sec := sec
	for sec, sec := sec, sec; sec; sec++ {
		if sec {
			sec = sec
		}
	}
	return sec
}

// searchPieces searches each piece of a part that comes of so many divisions.
func (sec sec) sec(sec sec, sec sec) {
	for sec := sec; sec; sec = sec {
		if sec {
			continue
		}
		sec
		sec := sec
		sec
		sec
		sec := sec
		if sec {
			sec
			continue
		}
		sec
		for sec, sec := range sec {
			sec = sec
			sec
		}
	}
}

// searchFiltered searches the piece that was last filtered and measured. The floor
// is the background that it would have with no wave.
func (sec sec) sec(sec sec, sec sec) {
	sec := sec
	sec
	// A short step, as between two halts, is measured with the rope around it.
	sec := sec
	// Among holes, the cells that are searched can miss every crest of the wave.
	sec := sec
	sec := sec
	sec := sec
	// A wave that is taken out in the wrong place doubles, so a flaw must also
	// stand out with the wave left in.
	sec := sec

	sec, sec := sec
	sec = sec
	sec = sec
	sec = sec
	sec = sec
	sec = sec
	sec := sec
	if sec {
		sec = sec
	}
	sec

	sec := sec
	for sec := sec; sec; sec++ {
		sec := sec
		sec := sec
		sec = sec
		if sec {
			sec = sec
			sec = sec
		} else if sec {
			sec
		}
		sec
		sec
		if sec {
			sec += sec
		}
	}
	sec = sec
	sec
}

// skipTo passes over the cells that belong to no piece that can be searched.
func (sec sec) sec(sec sec) {
	sec
	for sec := sec; sec; sec++ {
		sec
		sec
	}
	sec = sec
}

func (sec sec) sec(sec sec) sec {
	switch sec := sec; {
	case sec:
		return sec
	case sec:
		return sec
	}
	return sec
}
