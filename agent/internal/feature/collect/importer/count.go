package importer

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// excel is the format of a spreadsheet's serial numbers, which count local days.
const excel = "excel"

var (
	unixUnits = map[string]time.Duration{
		"unix":    time.Second,
		"unix_ms": time.Millisecond,
		"unix_us": time.Microsecond,
		"unix_ns": 1,
	}
	// unixByDigits holds from 2001 to 2286.
	unixByDigits = map[int]string{10: "unix", 13: "unix_ms", 16: "unix_us", 19: "unix_ns"}
	serialZero   = time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)

	count       = regexp.MustCompile(`^(\d+)(?:[.,](\d+))?$`)
	scientific  = regexp.MustCompile(`^\d[.,]?\d*e\+?\d+$`)
	dayFraction = regexp.MustCompile(`^0(?:[.,](\d|\d{3,}))?$`)

	errRange = fmt.Errorf("is not between the years %d and %d", firstYear, lastYear)
)

// The years are those whose nanoseconds since 1970, by which slots are counted, fit an int64.
const firstYear, lastYear = 1970, 2200

// parseCount reads a time that is a plain number. With no format, its size
// tells: the formats' ranges for this century are far apart.
func parseCount(s, format string) (stamp, error) {
	if scientific.MatchString(s) {
		return stamp{}, errors.New("has lost its last digits; format the column as a number and save the file again")
	}
	m := count.FindStringSubmatch(s)
	if m == nil {
		return stamp{}, fmt.Errorf("is not a number, as --time-format %s says", format)
	}
	whole, err := strconv.ParseInt(m[1], 10, 64)
	if err != nil {
		return stamp{}, errRange
	}
	const year2000, year2100 = 36526, 73051
	switch {
	case format != "":
	case whole >= year2000 && whole < year2100:
		format = excel
	case unixByDigits[len(m[1])] != "":
		format = unixByDigits[len(m[1])]
	default:
		return stamp{}, errors.New("is a number, but no recent time; say what it counts with --time-format unix, unix_ms or excel")
	}

	var st stamp
	var day time.Time
	if format == excel {
		day = serialZero.AddDate(0, 0, int(min(whole, 1e6)))
		st.clock = partOfDay(m[2])
	} else {
		unit := unixUnits[format]
		perSecond := int64(time.Second / unit)
		fraction := int64(atoi((m[2] + "000000000")[:9])) / perSecond
		at := time.Unix(min(whole/perSecond, 1e11), whole%perSecond*int64(unit)+fraction).UTC()
		day = at.Truncate(24 * time.Hour)
		st.clock = at.Sub(day)
		st.zoned = true
	}
	if day.Year() < firstYear || day.Year() > lastYear {
		return stamp{}, errRange
	}
	st.days = [orders]time.Time{day, day, day}
	return st, nil
}

// partOfDay reads the digits after a serial number's point, no finer than they can tell.
func partOfDay(digits string) time.Duration {
	part, _ := strconv.ParseFloat("0."+digits, 64)
	d := time.Duration(part * float64(24*time.Hour))
	if len(digits) < 9 {
		return d.Round(time.Second)
	}
	return d.Round(time.Millisecond)
}
