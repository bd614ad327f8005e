package config

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// These match headers that have been folded.
var (
	// numberSuffix is the end of a header such as "Port No".
	numberSuffix = regexp.MustCompile(`(#|no\.?|nr\.?|number|addr\.?|address|adresse)$`)
	// conversionHeader matches the header of a column that seems meant to convert each device's values, such as
	// "Scale".
	conversionHeader = regexp.MustCompile(`^(scal(e|ing)|gain|offset|formula|[cpv]t(primary|secondary|rating|size)?)$` +
		`|(fa[ck]tor|multiplier|divisor|ratio|(byte|word)(order|swap)|endian(ness)?)$|倍率|变比|系数|字节序`)
)

// lookalikeChecker finds the columns of a list that are no mere tags.
type lookalikeChecker struct {
	list *deviceList
}

// check refuses a column that looks like a setting, and would cause wrong values if it silently became a tag.
// With its error it returns the key that may be meant, if there is one.
func (c lookalikeChecker) check(column int) (intendedKey string, err error) {
	header := c.list.table.Header.Cells[column]
	if hasTagPrefix(header) {
		return "", nil
	}

	// What a column is may stand before a remark, or in the heading above it.
	name, _ := table.SplitRemark(header)
	names := []string{header, name}
	if c.list.table.Groups != nil && c.list.table.Groups[column] != "" {
		group, _ := table.SplitRemark(c.list.table.Groups[column])
		names = append(names, group+name, group)
	}
	for _, name := range slices.Compact(names) {
		if key, err := c.checkName(column, suggest.Fold(name)); err != nil {
			return key, err
		}
	}
	return "", nil
}

func (c lookalikeChecker) checkName(column int, folded string) (intendedKey string, err error) {
	advice := tagAdvice(c.list.table.Header.Cells[column])
	if s := c.declaredLookalike(folded); s != nil && mostlyFits(c.list.table, column, s) {
		return s.Name, fmt.Errorf("it holds small numbers; if they are each device's %s, call it %[1]q, or %s", s.Name, advice)
	}
	if s := c.keyAtEndOf(folded); s != nil && anyCell(c.list.table, column, isWholeNumber) {
		return s.Name, fmt.Errorf("if it holds each device's %s, call it %[1]q, or %s", s.Name, advice)
	}
	if c.resemblesPin(column, folded) {
		return memberKey, fmt.Errorf("did you mean %q? If not, %s", memberKey, advice)
	}
	if conversionHeader.MatchString(folded) && anyCell(c.list.table, column, changesValues) {
		return "", fmt.Errorf(`it seems meant to change values; call a transformer's ratio "ct_ratio", "pt_ratio" or "multiplier", say anything else in the points, or %s`, advice)
	}
	return "", nil
}

// declaredLookalike returns the setting whose Lookalikes pattern, which the plugin declares, matches a header. If a
// column of unit ids became a tag, for example, every device would keep the default id and read another device's
// values.
func (c lookalikeChecker) declaredLookalike(foldedHeader string) *wire.Setting {
	for _, s := range c.list.keys {
		if s.Lookalikes == "" || !c.isIntegerWithoutColumn(s) {
			continue
		}
		if regexp.MustCompile(s.Lookalikes).MatchString(foldedHeader) { // checkDescription has compiled it before.
			return s
		}
	}
	return nil
}

// keyAtEndOf returns the setting, such as port, that a header such as Gateway Port or Port No seems to name.
func (c lookalikeChecker) keyAtEndOf(foldedHeader string) *wire.Setting {
	stem := numberSuffix.ReplaceAllString(foldedHeader, "")
	for _, s := range c.list.keys {
		if strings.HasSuffix(stem, suggest.Fold(s.Name)) && c.isIntegerWithoutColumn(s) {
			return s
		}
	}
	return nil
}

// isIntegerWithoutColumn reports whether a setting is a whole number that no header of the list names.
func (c lookalikeChecker) isIntegerWithoutColumn(s *wire.Setting) bool {
	namesIt := func(header string) bool { return c.list.settingFor(header) == s || c.list.remarkedSetting(header) == s }
	return s.Type == wire.Setting_INTEGER && !slices.ContainsFunc(c.list.table.Header.Cells, namesIt)
}

// mostlyFits reports whether at least half of a column's cells, empty ones aside, are numbers within a setting's bounds.
func mostlyFits(t *table.Table, column int, s *wire.Setting) bool {
	fitting := 0
	others := 0
	for _, row := range t.Rows {
		cell := row.Cells[column]
		n, err := strconv.ParseUint(table.Whole(cell), 10, 64)
		switch {
		case err == nil && isInBounds(float64(n), s):
			fitting++
		case cell != "":
			others++
		}
	}
	return fitting > 0 && fitting >= others
}

func anyCell(t *table.Table, column int, matches func(cell string) bool) bool {
	return slices.ContainsFunc(t.Rows, func(row table.Row) bool { return matches(row.Cells[column]) })
}

func isWholeNumber(cell string) bool {
	_, err := strconv.Atoi(table.Whole(cell))
	return err == nil
}

// changesValues reports whether a cell is more than a factor of 1, an offset of 0 or nothing.
func changesValues(cell string) bool {
	return !slices.Contains([]string{"", "-", "0", "1"}, table.Whole(cell))
}
