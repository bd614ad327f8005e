// Package text lays out what the command line prints: words, times and distances
// in this file, aligned columns in [Table], and a progress bar in [Progress].
package text

import (
	"fmt"
	"io"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-agent/rollcall/internal/escape"
)

// Printable quotes a text that has control characters, so that a device's
// text cannot move the cursor or break a row.
func Printable(s string) string {
	if !strings.ContainsFunc(s, unicode.IsControl) {
		return s
	}
	return fmt.Sprintf("%q", s)
}

// PrintableLines is [Printable] for a passage whose line breaks must stay.
func PrintableLines(s string) string { return escape.Lines(s) }

// PrintLines prints each text on a line of its own, made [Printable].
func PrintLines(w io.Writer, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(w, Printable(line))
	}
}

// Count returns a number with its noun, such as "1 row" or "1,200 rows".
func Count(n int, noun string) string { return english.Plural(n, noun, "") }

// FirstNames joins at most limit names, and counts the rest.
func FirstNames(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}

// Time formats a time in a zone, to the millisecond.
func Time(t time.Time, zone *time.Location) string {
	// RFC3339Nano is the only layout with fractions that package time formats quickly.
	return t.Truncate(time.Millisecond).In(zone).Format(time.RFC3339Nano)
}

// TimeToSecond formats a time in a zone, without a fraction of a second.
func TimeToSecond(t time.Time, zone *time.Location) string {
	return Time(t.Truncate(time.Second), zone)
}

// Distance formats a distance to a tenth, without its unit.
func Distance(n float64) string {
	tenths := math.Round(n * 10)
	if tenths == 0 {
		return "0" // A small negative distance would otherwise be "-0".
	}
	return humanize.Commaf(tenths / 10)
}
