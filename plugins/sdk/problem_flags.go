package sdk

// ProblemFlags say how a [Problem] came about. A quality and a reason cannot say
// that, since a device may report any of them itself. The agent sets the flags,
// and they do not cross the plugin protocol, so a plugin has no use for them.
type ProblemFlags uint8

// The flags of a problem.
const (
	// Unchecked means that a processor gave no verdict, so the value will be checked again.
	Unchecked ProblemFlags = 1 << iota
	// DeviceReported means that the value was already Uncertain when it reached the agent.
	DeviceReported
)

// Has reports whether the problem has a flag.
func (p Problem) Has(flag ProblemFlags) bool { return p.Flags&flag != 0 }
