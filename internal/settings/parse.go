package settings

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Parse reads a scalar setting from text, as it stands in a default or in a
// cell of a list. The result is the form in which the setting crosses the
// wire: a string, an int64, a float64 or a bool.
func Parse(t wire.Setting_Type, text string) (any, error) {
	switch t {
	case wire.Setting_INTEGER:
		// Base 0 would read the "010" of a padded column as eight.
		digits := text
		base := 10
		if hex, ok := strings.CutPrefix(strings.ToLower(text), "0x"); ok && !strings.ContainsAny(hex, "+-") {
			digits = hex
			base = 16
		}
		n, err := strconv.ParseInt(digits, base, 64)
		if err != nil {
			return nil, fmt.Errorf("%q is not a whole number", text)
		}
		return n, nil
	case wire.Setting_FLOAT:
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return nil, fmt.Errorf("%q is not a number", text)
		}
		return n, nil
	case wire.Setting_BOOLEAN:
		switch strings.ToLower(text) {
		case "true", "t", "yes", "y", "on", "1":
			return true, nil
		case "false", "f", "no", "n", "off", "0":
			return false, nil
		}
		return nil, fmt.Errorf("%q is neither true nor false", text)
	case wire.Setting_DURATION:
		d, err := ParseDuration(text)
		return int64(d), err
	case wire.Setting_SIZE:
		// ParseBytes drops commas, and would read "1,5GB" as fifteen.
		n, err := humanize.ParseBytes(text)
		if err != nil || n > math.MaxInt64 || unitless(text) || strings.Contains(text, ",") {
			return nil, fmt.Errorf("%q is not a size; give a number and a unit, such as \"500MB\" or \"10GB\"", text)
		}
		return int64(n), nil
	}
	return text, nil
}

// ParseDuration reads a duration that has a unit, days included, and is not negative.
func ParseDuration(text string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || unitless(text) {
		return 0, fmt.Errorf("%q is not a duration; give a number and a unit, such as \"500ms\", \"10s\" or \"30d\"", text)
	}
	if d < 0 {
		return 0, fmt.Errorf("%q is negative", text)
	}
	return d, nil
}

func unitless(text string) bool {
	_, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return err == nil
}
