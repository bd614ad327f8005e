package wire

// IsProblem reports whether q is a known quality other than Good, as a problem's must be.
func (q Quality) IsProblem() bool { return q > Quality_GOOD && q <= Quality_BAD_DATA_LOST }
