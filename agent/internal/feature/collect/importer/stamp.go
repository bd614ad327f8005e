package importer

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

// stamp is a time as one cell gives it, before the column settles the order of
// its date and the zone settles its instant.
type stamp struct {
	// days holds the date's midnight, as if in UTC, by each order that can read it.
	days  [orders]time.Time
	clock time.Duration
	// offset is in seconds east of UTC, and counts if zoned is set.
	offset int
	zoned  bool
	// abbreviation is a zone's short name, such as "cest".
	abbreviation string
}

const zonePattern = `(?:z|utc|gmt|(?:utc|gmt)? ?[-+]\d{1,2}(?::?\d\d)?)`

var (
	// clockPattern is a time of day with its zone. The groups are hour, minute,
	// second, fraction, half of the day, offset and abbreviation.
	clockPattern = `(\d{1,2})(?:[:.h](\d{1,2})(?:[:.](\d{1,2})(?:[.,](\d{1,9}))?)?)? ?(am|pm)? ?(` + zonePattern + `)?(?: \(?([a-z]{3,5})\)?)?`
	clockOnly    = regexp.MustCompile(`^` + clockPattern + `$`)
	// dateFirst takes three fields for the date, and leaves the rest for the clock.
	dateFirst = regexp.MustCompile(`^(\d+|\pL+)[-/., ]*?(\b\d+|\pL+)[-/., ]*(\b\d+)\.?(?:(?:t|_|,? at |,? - |, ?| |:)(.+))?$`)
	// clockFirst and yearLast are "14:30 05/01/2024" and "Jan 5 14:30:00 2024".
	clockFirst = regexp.MustCompile(`^(\d{1,2}:[\d:]+(?: ?[ap]m)?),? (.+)$`)
	yearLast   = regexp.MustCompile(`^(\pL+ \d{1,2}) (\d{1,2}:.+) (\d{4})$`)
	compact    = regexp.MustCompile(`^((?:19|20)\d\d)(\d\d)(\d\d)(?:[t_ -]?(\d\d):?(\d\d)(?::?(\d\d))?(.*))?$`)

	weekday     = regexp.MustCompile(`^(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? |\(?(?:星期|周)[一二三四五六日天]\)?`)
	ordinal     = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b(?: of)?`)
	monthInside = regexp.MustCompile(`^(\d{1,2})(\pL{3,})(\d)`)
	chineseDate = regexp.MustCompile(`^(\d+) ?年 ?(\d+) ?月 ?(\d+) ?[日号]?`)
	chineseTime = regexp.MustCompile(`(\d+)[时時点](?:(\d+)分?(?:(\d+)秒)?)?`)
	chineseHalf = regexp.MustCompile(`(上午|下午) ?([\d:.]+)`)
	halves      = strings.NewReplacer("a.m.", "am", "p.m.", "pm", "上午", "am", "下午", "pm", " uhr", "")

	errUnreadable = errors.New("is not a time; write one such as 2026-01-31 14:30:00")
	errNoClock    = errors.New("is not a time of day; write one such as 14:30:00")
)

// tidy reduces the ways to write a time to those that the patterns know.
func tidy(cell string) string {
	s := strings.ToLower(norm.NFKC.String(cell))
	if strings.ContainsFunc(s, func(r rune) bool { return r >= 'a' && r != 't' && r != 'z' }) {
		s = weekday.ReplaceAllString(s, " ")
		s = ordinal.ReplaceAllString(s, "$1")
		if m := chineseDate.FindStringSubmatch(s); m != nil {
			if len(m[1]) == 2 {
				m[1] = "20" + m[1]
			}
			s = m[1] + "-" + m[2] + "-" + m[3] + " " + s[len(m[0]):]
		}
		s = chineseTime.ReplaceAllStringFunc(s, func(clock string) string {
			m := chineseTime.FindStringSubmatch(clock)
			return m[1] + ":" + max(m[2], "0") + ":" + max(m[3], "0")
		})
		s = halves.Replace(chineseHalf.ReplaceAllString(s, " $2 $1"))
		s = monthInside.ReplaceAllString(s, "$1 $2 $3")
	}
	return strings.Join(strings.Fields(s), " ")
}

// parseStamp reads a date, with or without a time of day. Its error follows the cell in a sentence.
func parseStamp(cell string, o Options) (stamp, error) {
	s := tidy(cell)
	if o.TimeFormat != "" {
		return parseCount(s, o.TimeFormat)
	}
	// Ten and thirteen digits are Unix times, whatever they start with.
	if m := compact.FindStringSubmatch(s); m != nil && (!count.MatchString(s) || len(s) == 8 || len(s) == 12 || len(s) == 14) {
		s = m[1] + "-" + m[2] + "-" + m[3]
		if m[4] != "" {
			s += " " + m[4] + ":" + m[5] + ":" + max(m[6], "00") + m[7]
		}
	}
	if count.MatchString(s) || scientific.MatchString(s) {
		return parseCount(s, "")
	}
	if clockOnly.MatchString(s) && strings.Contains(s, ":") {
		return stamp{}, errors.New(`has no date; write it in this cell, or in a column called "date"`)
	}
	s = yearLast.ReplaceAllString(clockFirst.ReplaceAllString(s, "$2 $1"), "$1 $3 $2")
	m := dateFirst.FindStringSubmatch(s)
	if m == nil {
		return stamp{}, errUnreadable
	}
	var st stamp
	var err error
	st.days, err = parseDate(m[1], m[2], m[3], o)
	if err != nil {
		return stamp{}, err
	}
	if m[4] != "" && !st.readClock(m[4]) {
		return stamp{}, errUnreadable
	}
	return st, nil
}

// withClock adds the cell of a separate time column to a date.
func (st stamp) withClock(cell string) (stamp, error) {
	if st.clock != 0 || st.zoned {
		return st, errors.New("stands beside a date that has a time already; leave one column out with --ignore")
	}
	s := tidy(cell)
	if m := dayFraction.FindStringSubmatch(s); m != nil {
		st.clock = partOfDay(m[1])
		return st, nil
	}
	// "0.25" is 00:25 to a person and 06:00 to a spreadsheet.
	if strings.HasPrefix(s, "0.") && count.MatchString(s) || !st.readClock(s) {
		return st, errNoClock
	}
	return st, nil
}

func (st *stamp) readClock(s string) bool {
	m := clockOnly.FindStringSubmatch(s)
	if m == nil || m[2] == "" && m[5] == "" {
		return false
	}
	// One digit after a dot is a fraction of an hour as likely as a minute.
	if len(m[2]) == 1 && s[len(m[1])] != ':' {
		return false
	}
	hour := atoi(m[1])
	minute := atoi(m[2])
	second := atoi(m[3])
	if m[5] != "" {
		if hour > 12 {
			return false
		}
		hour %= 12
		if m[5] == "pm" {
			hour += 12
		}
	}
	st.clock = time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(atoi((m[4] + "000000000")[:9]))
	if minute > 59 || second > 59 || st.clock > 24*time.Hour {
		return false
	}
	if m[6] == "" {
		st.abbreviation = m[7]
		return true
	}
	st.offset, st.zoned = parseOffset(m[6])
	return st.zoned
}

// parseOffset reads what matches zonePattern, in seconds east of UTC.
func parseOffset(zone string) (int, bool) {
	zone = strings.TrimLeft(zone, "zutcgm ")
	if zone == "" {
		return 0, true
	}
	hours := strings.Replace(zone[1:], ":", "", 1)
	minutes := ""
	if n := len(hours); n > 2 {
		hours, minutes = hours[:n-2], hours[n-2:]
	}
	offset := atoi(hours)*3600 + atoi(minutes)*60
	if zone[0] == '-' {
		offset = -offset
	}
	return offset, atoi(hours) <= 14 && atoi(minutes) < 60
}
