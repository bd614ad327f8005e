package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

func printGaps(w io.Writer, found gaps.Report, spooled *gapSpool, by string, zone *time.Location) error {
	if err := printCompleteness(w, found, by); err != nil {
		return err
	}
	if found.TotalGaps == 0 {
		return nil
	}
	lines, err := spooled.lines()
	if err != nil {
		return err
	}

	fmt.Fprintln(w)
	t := text.NewTable(w, "DEVICE", "FROM", "UP TO", "SLOTS", "QUALITY", "OUTLOOK", "REASON")
	decoder := json.NewDecoder(lines)
	for _, device := range found.Devices {
		name := inputLabel(found, device.Site, device.Input) + " " + device.Device
		for range device.TotalGaps {
			var gap gaps.Gap
			if err := decoder.Decode(&gap); err != nil {
				return err
			}
			t.Row(name, text.Time(gap.From, zone), text.Time(gap.To, zone),
				countOrUnknown(gap.Slots, gap.Unknown), gap.Quality, gap.Outlook, gapReason(gap))
		}
	}
	return t.Flush()
}

// printGapsJSON prints the report, with the spooled gaps put into each device's empty list.
func printGapsJSON(w io.Writer, found gaps.Report, spooled *gapSpool) error {
	// No text can hold this, since JSON escapes the quotes in a text.
	const listStart = `"gaps":[`
	var report bytes.Buffer
	if err := printJSON(&report, found); err != nil {
		return err
	}
	lines, err := spooled.lines()
	if err != nil {
		return err
	}

	out := bufio.NewWriter(w) // It keeps its first error for Flush.
	pieces := bytes.SplitAfter(report.Bytes(), []byte(listStart))
	_, _ = out.Write(pieces[0])
	for i, device := range found.Devices {
		for n := range device.TotalGaps {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return err
			}
			if n > 0 {
				_ = out.WriteByte(',')
			}
			_, _ = out.Write(bytes.TrimSpace(line))
		}
		_, _ = out.Write(pieces[i+1])
	}
	return out.Flush()
}

func printCompleteness(w io.Writer, found gaps.Report, by string) error {
	t := text.NewTable(w, strings.ToUpper(by), "EXPECTED", "GOOD", "COMPLETE")
	addRow := func(count completeness.Count, names ...string) {
		good := countOrUnknown(count.Good, count.Unknown > 0)
		t.Row(strings.Join(names, " "), humanize.Comma(count.Expected), good, percentGood(count))
	}

	switch by {
	case "input":
		for _, total := range found.Inputs {
			addRow(total.Count, inputLabel(found, total.Site, total.Input))
		}
	case "device":
		for _, device := range found.Devices {
			addRow(device.Count, inputLabel(found, device.Site, device.Input), device.Device)
		}
	case "point":
		for _, device := range found.Devices {
			for _, point := range device.Points {
				addRow(point.Count, inputLabel(found, device.Site, device.Input), device.Device, point.Point)
			}
		}
	}
	for _, total := range found.Sites {
		addRow(total.Count, "all of site", total.Site)
	}
	return t.Flush()
}

// inputLabel names the site too if there are several, since a change of site leaves the same devices under two.
func inputLabel(found gaps.Report, site, input string) string {
	if len(found.Sites) > 1 {
		return site + " " + input
	}
	return input
}

// unknownCount stands for a figure that would need the places of gaps of which only counts are kept.
const unknownCount = "unknown"

func countOrUnknown(count int64, unknown bool) string {
	if unknown {
		return unknownCount
	}
	return humanize.Comma(count)
}

// percentGood rounds down, so that a gap never shows as 100 %.
func percentGood(count completeness.Count) string {
	if count.Unknown > 0 {
		return unknownCount
	}
	hundredths := count.Good * 100 * 100 / count.Expected
	return fmt.Sprintf("%.2f %%", float64(hundredths)/100)
}

func gapReason(gap gaps.Gap) string {
	if len(gap.Points) == 0 {
		return gap.Reason
	}
	return strings.TrimSuffix(strings.Join(gap.Points, ", ")+": "+gap.Reason, ": ")
}

// printUncounted says which time was not counted, so that it is not mistaken for time without a gap.
func printUncounted(w io.Writer, found view.Gaps) {
	if found.EndsAtStop {
		fmt.Fprintln(w, "The agent is not running. The slots since it stopped are counted only with --from or --to.")
	}
	if late := found.NotYetRecorded; len(late) > 0 {
		fmt.Fprintf(w, "Not counted: %s %s, whose records begin or resume after that period.%s\n",
			late[0].Input, late[0].Device, sameForMore(len(late)-1))
	}

	uncounted := slices.DeleteFunc(slices.Clone(found.Devices), func(d gaps.Device) bool { return d.Uncounted == 0 })
	if len(uncounted) == 0 {
		return
	}
	reason := "from when it was not polled and for which no value was brought in"
	if found.Unreachable != nil {
		reason = "which a member that could not be reached may have"
	}
	first := uncounted[0]
	fmt.Fprintf(w, "Not counted: %s of %s %s, %s.%s\n",
		text.Count(int(first.Uncounted), "slot"), first.Input, first.Device, reason, sameForMore(len(uncounted)-1))
}

func sameForMore(devices int) string {
	if devices == 0 {
		return ""
	}
	return fmt.Sprintf(" The same goes for %s; --json has each.", text.Count(devices, "more device"))
}
