package rope

import (
	"fmt"
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	defaultIdleTimeout = 2 * time.Second
	defaultHaltLimit   = 30 * time.Minute
	// maxQuietTime is the silence that always counts as a halt. Such a silence also ends the trailing frames
	// of a stopped run.
	maxQuietTime = 2 * time.Second
	// maxTolerance also refuses a percentage that was written where a share belongs.
	maxTolerance = 0.1
)

// timeouts say how long a run stays open while the rope does not move.
type timeouts struct {
	covered       time.Duration // once the run has covered its length
	halt          time.Duration // before that
	unknownLength time.Duration // if its length is not known
}

// quiet returns how long the sensor must be silent, or the rope stand, for that to be a halt.
func (t timeouts) quiet() time.Duration { return min(maxQuietTime, t.covered) }

// compilePass checks the settings that say when a pass is over.
func (in *input) compilePass(invalid invalidFunc) {
	in.pass = sdk.Pass{Tolerance: in.LengthTolerance}
	if in.LengthMM != nil {
		in.pass.Length = *in.LengthMM
		if !(in.pass.Length > 0) || math.IsInf(in.pass.Length, 0) {
			invalid("length_mm", "must be more than 0; leave it out if the length is not known")
		}
	}
	if !(in.LengthTolerance >= 0 && in.LengthTolerance <= maxTolerance) {
		invalid("length_tolerance", "is a share of the length, from 0 to %v; write 0.01 for 1 %%", maxTolerance)
	}

	idle := defaultIdleTimeout
	if in.IdleTimeout != nil {
		idle = *in.IdleTimeout
	}
	if idle <= 0 {
		invalid("idle_timeout", "must be more than 0")
	}
	halt := max(defaultHaltLimit, idle)
	if in.HaltLimit != nil {
		halt = *in.HaltLimit
	}
	if halt < idle {
		invalid("halt_limit", "cannot be less than idle_timeout, which is %v", idle)
	}
	in.timeouts = timeouts{covered: idle, halt: halt, unknownLength: halt}
	if in.IdleTimeout != nil && in.HaltLimit == nil {
		// With no length to go by, the user's own timeout is the best sign that a pass is over.
		in.timeouts.unknownLength = idle
	}
}

// describePass returns the lines about a pass that `rollcall check` prints.
func (in *input) describePass() []string {
	if in.pass.Length == 0 {
		return []string{
			"length: not known, so no run can be complete; set length_mm, or give stream start --length-mm",
			fmt.Sprintf("a run ends after a halt of %v", in.timeouts.unknownLength),
		}
	}
	return []string{
		fmt.Sprintf("length: a pass must cover %.10g mm, to within %.6g %%", in.pass.Length, 100*in.pass.Tolerance),
		fmt.Sprintf("a run ends after a halt of %v once it has covered that, and of %v before",
			in.timeouts.covered, in.timeouts.halt),
	}
}
