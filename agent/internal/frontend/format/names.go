package format

import (
	"fmt"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

// maxNames is how many names a sentence lists.
const maxNames = 10

// JoinNames lists the first names, and counts the rest.
func JoinNames(names []string) string {
	if len(names) <= maxNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNames], ", "), len(names)-maxNames)
}

// MeterName names a series in a sentence.
func MeterName(s report.Series) string {
	return fmt.Sprintf("%s/%s (%s)", s.Input, s.Device, s.Point)
}
