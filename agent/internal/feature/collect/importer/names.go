package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

var (
	timeHeaders = []string{
		"time", "timestamp", "datetime", "date/time", "date & time", "date and time", "ts", "slot", "time of day",
		"zeit", "uhrzeit", "zeitstempel", "时间", "时刻", "时间戳", "日期时间", "采集时间", "记录时间", "抄表时间",
	}
	dateHeaders   = []string{"date", "day", "datum", "日期"}
	deviceHeaders = []string{"device", "device name", "meter", "gerät", "设备", "设备名称"}

	bracketed = regexp.MustCompile(`^(.+?)\s*[(\[]\s*([^()\[\]]*?)\s*[)\]]$`)
)

// knownHeaders returns the headers that the table is likely to have, which tell its header from a title above it.
func knownHeaders(sources []*sdk.Source) []string {
	known := map[string]bool{}
	for _, header := range slices.Concat(timeHeaders, dateHeaders, deviceHeaders) {
		known[header] = true
		known[header+"(UTC)"] = true
	}
	for _, s := range sources {
		for _, p := range s.Points {
			known[p.Name] = true
			known[p.Name+"("+p.Unit+")"] = true
			known[p.Name+"["+p.Unit+"]"] = true
		}
	}
	return slices.Collect(maps.Keys(known))
}

func pointNames(sources []*sdk.Source) []string {
	names := map[string]bool{}
	for _, s := range sources {
		for _, p := range s.Points {
			names[p.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// findName returns the index of name, or else of the only one that folds to the same text, or absent.
func findName(name string, names []string, fold func(string) string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}

	folded := fold(name)
	found := absent
	for i, candidate := range names {
		if fold(candidate) != folded {
			continue
		}
		if found != absent {
			return absent
		}
		found = i
	}
	return found
}

func isOneOf(header string, names []string) bool {
	return findName(header, names, foldHeader) != absent
}

// foldDevice ignores letter case, and differences that cannot be seen. It keeps
// punctuation, since "m1-2" and "m12" are different meters.
func foldDevice(name string) string { return strings.ToLower(norm.NFKC.String(name)) }

// foldHeader is [suggest.Fold], however an accent is encoded.
func foldHeader(name string) string { return suggest.Fold(norm.NFC.String(name)) }

// splitHeader splits "Energy (kWh)" into its name and what is in the brackets.
func splitHeader(header string) (name, remark string) {
	header = width.Fold.String(header)
	if match := bracketed.FindStringSubmatch(header); match != nil {
		return match[1], match[2]
	}
	return header, ""
}

// describeUnknownDevice says that the input has no device of this name.
func describeUnknownDevice(name string, names []string) string {
	if name == "" {
		return "the cell is empty; every row needs its device"
	}
	hint := suggest.Hint(name, names)
	if hint == "" {
		hint = "; it has " + listFirstFew(names)
	}
	return fmt.Sprintf("the input has no device %q%s", name, hint)
}
