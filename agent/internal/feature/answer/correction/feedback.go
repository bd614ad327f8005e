package correction

import "fmt"

// Improbable is the refusal of a correction that is improbable, and that can be forced.
type Improbable string

func (i Improbable) Error() string { return string(i) }

// feedback gathers what the author of a correction is told, short of an outright refusal.
type feedback struct {
	force   bool
	notices []string
}

func (f *feedback) addNotice(format string, args ...any) {
	f.notices = append(f.notices, fmt.Sprintf(format, args...))
}

// refuseUnlessForced returns an [Improbable], or nil if the correction is forced.
func (f *feedback) refuseUnlessForced(format string, args ...any) error {
	if f.force {
		return nil
	}
	return Improbable(fmt.Sprintf(format, args...))
}
