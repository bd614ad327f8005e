package sdk

import (
	"time"
)

// Picker is an input that can spare its device the requests for points that the
// pipeline's `pick` leaves out. For any other input, the agent drops those values.
type Picker interface {
	// Pick is given the indexes of the points that are stored, in rising order. It is called
	// at most once, between Describe and the first Read, and not if all are stored. Points
	// keep their indexes, and Read may leave the others unset. It returns what are
	// now the device's [Device.Plan] and [Device.Busy].
	Pick(points []int) (plan []string, busy time.Duration)
}
