package sdk

// ProblemFlags say how a [Problem] came about. A quality and a reason cannot say
// that, since a device may report any of them itself. The flags are the agent's
// own: they do not cross the plugin protocol, so a plugin has no use for them.
type ProblemFlags uint8

// The flags of a problem.
const (
	// Unchecked means that a processor gave no verdict, so the value will be checked again.
	Unchecked ProblemFlags = 1 << iota
	// DeviceReported means that the value was already Uncertain when it reached the agent.
	DeviceReported
)

// One reading can have problems of both kinds, so the flags cannot be among the
// reading's Flags, and Problem can gain no field without breaking the plugins that
// fill it by position. The flags are therefore kept in the part of the suspect Value
// that its type leaves unused. No method of Value reads that part, so nothing that
// prints or sends the value shows them. Only == tells the difference.

// Has reports whether the problem has a flag.
func (p Problem) Has(flag ProblemFlags) bool { return p.Flags()&flag != 0 }

// Flags returns the problem's flags.
func (p Problem) Flags() ProblemFlags {
	switch {
	case !p.Suspect.usesBits():
		return ProblemFlags(p.Suspect.bits)
	case p.Suspect.text != "":
		return ProblemFlags(p.Suspect.text[0])
	}
	return 0
}

// WithFlags returns the problem with exactly these flags. Replacing its Suspect clears them.
func (p Problem) WithFlags(flags ProblemFlags) Problem {
	switch {
	case !p.Suspect.usesBits():
		p.Suspect.bits = uint64(flags)
	case flags == 0:
		p.Suspect.text = ""
	default:
		p.Suspect.text = string([]byte{byte(flags)})
	}
	return p
}

// PlainSuspect returns the suspect value without the problem's flags, so that it
// can be compared with other values or be put among a reading's Values.
func (p Problem) PlainSuspect() Value { return p.WithFlags(0).Suspect }

func (v Value) usesBits() bool { return v.typ != String && v.typ != 0 }
