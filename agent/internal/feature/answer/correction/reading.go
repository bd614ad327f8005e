package correction

import (
	"regexp"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// groupedNumber has a comma between each three digits, as tables print a reading.
var groupedNumber = regexp.MustCompile(`^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?$`)

// parseReading parses a meter reading, which may have commas between thousands. It refuses any other comma. A decimal
// comma that looks like a separator, as in 1,234, is left to the check against the stored values.
func parseReading(text string) (number decimal.Decimal, ok bool) {
	if groupedNumber.MatchString(strings.TrimSpace(text)) {
		text = strings.ReplaceAll(text, ",", "")
	}
	return ratio.ParseDecimal(text)
}
