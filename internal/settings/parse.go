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
		return parseInteger(text)
	case wire.Setting_FLOAT:
		return parseFloat(text)
	case wire.Setting_BOOLEAN:
		return parseBool(text)
	case wire.Setting_DURATION:
		d, err := ParseDuration(text)
		return int64(d), err
	case wire.Setting_SIZE:
		return parseSize(text)
	}
	return text, nil
}

func parseInteger(text string) (int64, error) {
	// Base 0 would read the "010" of a padded column as eight.
	digits := text
	base := 10
	if hex, ok := strings.CutPrefix(strings.ToLower(text), "0x"); ok && !strings.ContainsAny(hex, "+-") {
		digits = hex
		base = 16
	}
	n, err := strconv.ParseInt(digits, base, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return n, nil
}

func parseFloat(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	return n, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func parseSize(text string) (int64, error) {
	// ParseBytes drops commas, and would read "1,5GB" as fifteen.
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt64 || lacksUnit(text) || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a size; give a number and a unit, such as \"500MB\" or \"10GB\"", text)
	}
	return int64(n), nil
}

// ParseDuration reads a duration that has a unit, days included, and is not negative.
func ParseDuration(text string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || lacksUnit(text) {
		return 0, fmt.Errorf("%q is not a duration; give a number and a unit, such as \"500ms\", \"10s\" or \"30d\"", text)
	}
	if d < 0 {
		return 0, fmt.Errorf("%q is negative", text)
	}
	return d, nil
}

func lacksUnit(text string) bool {
	_, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return err == nil
}
