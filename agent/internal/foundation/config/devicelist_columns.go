package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// tagPrefix makes a column a tag, whatever it is called.
const tagPrefix = "tag:"

// nameAliases are the other headers of the column of names.
var nameAliases = []string{"device", "device name", "tag name", "meter name", "名称", "设备", "设备名", "设备名称"}

// listColumn is what a column of a device list holds. At most one
// of setting, meter and tag is set, and none if the column is refused.
type listColumn struct {
	header   string
	setting  *wire.Setting
	notation notation     // of the setting's numbers
	meter    *meterColumn // for ratios, parents and switches
	tag      string
	// intendedKey is the key that a refused column was probably meant to give. It is not also reported as missing.
	intendedKey string
}

// gives reports whether the column holds a key, or has been refused as if it did.
func (c listColumn) gives(key string) bool {
	if c.meter != nil {
		return c.meter.key == key || (c.meter.anyRatio && lookup(meterKeys, key) != nil)
	}
	return c.setting.GetName() == key || c.intendedKey == key
}

// describe says what the column became, as in "the tag room".
func (c listColumn) describe() string {
	switch {
	case c.meter != nil:
		return c.meter.String()
	case c.setting == nil:
		return "the tag " + c.tag
	case c.setting.Name == "name":
		return "the device's name"
	case c.notation.hex:
		return "the setting " + c.setting.Name + ", in hexadecimal"
	}
	return "the setting " + c.setting.Name
}

// headersOf returns a setting's own name, and then its aliases.
func headersOf(s *wire.Setting) []string {
	if s.Name == "name" {
		return append([]string{s.Name}, nameAliases...)
	}
	return append([]string{s.Name}, s.Aliases...)
}

func allHeaders(keys []*wire.Setting) []string {
	var headers []string
	for _, s := range keys {
		headers = append(headers, headersOf(s)...)
	}
	return headers
}

func hasTagPrefix(header string) bool {
	return len(header) >= len(tagPrefix) && strings.EqualFold(header[:len(tagPrefix)], tagPrefix)
}

// tagAdvice returns the end of a message about a column, for a user who wants no more than a tag.
func tagAdvice(header string) string {
	return fmt.Sprintf("to keep it as a tag, call it %q", tagPrefix+table.Key(header))
}

// settingFor returns the setting that a header names, or nil. It prefers a setting's own name to another's alias.
func (l *deviceList) settingFor(header string) *wire.Setting {
	var found *wire.Setting
	folded := suggest.Fold(header)
	for _, s := range l.keys {
		index := slices.IndexFunc(headersOf(s), func(h string) bool { return suggest.Fold(h) == folded })
		isName := index == 0
		isAlias := index > 0
		if isName || (isAlias && found == nil) {
			found = s
		}
	}
	return found
}

// hasHeader reports whether the table's first line names any key, and so is a header and not a data row.
func (l *deviceList) hasHeader() bool {
	return slices.ContainsFunc(l.table.Header.Cells, func(header string) bool {
		name, _ := table.SplitRemark(header)
		return l.settingFor(name) != nil || l.settingFor(header) != nil || suggest.Typo(header, []string{"name"}) != ""
	})
}

// addColumn adds the next column, or reports it and adds one that holds nothing.
func (l *deviceList) addColumn(index int) {
	header := l.typedHeaders[index]
	column, err := l.checkColumn(index)
	column.header = header
	if earlier := l.columnWithTag(column.tag); earlier != nil {
		err = fmt.Errorf("the column %q is already the tag %s", earlier.header, column.tag)
	}
	if err != nil {
		l.doc.addf(l.at(l.table.Header.Line), "column %q: %v%s", header, err, renameAdvice(header))
		l.columns = append(l.columns, listColumn{header: header, intendedKey: column.intendedKey})
		return
	}

	l.columns = append(l.columns, column)
	input := l.builder.input
	input.Columns = append(input.Columns, Column{Header: header, Became: column.describe()})
}

// checkColumn returns what a column holds, going by its header, its cells and the columns before it.
func (l *deviceList) checkColumn(index int) (listColumn, error) {
	column, err := l.parseHeader(l.table.Header.Cells[index])
	if err != nil || column.meter != nil {
		return column, err
	}
	earlier := l.columnWithSetting(column.setting)
	_, remark := table.SplitRemark(column.header)
	ignoresRemark := remark != "" && l.needsTextColumn(column.setting)
	if column.setting != nil && earlier == nil && !ignoresRemark {
		return column, nil
	}

	// It would be a tag, repeats a setting, or is such as "Address (1-247)". It may be meant for another setting.
	column.intendedKey, err = lookalikeChecker{list: l}.check(index)
	if err != nil || earlier == nil {
		return column, err
	}
	return column, fmt.Errorf("the column %q already gives %s; remove one, or %s",
		earlier.header, column.setting.Name, tagAdvice(column.header))
}

func (l *deviceList) columnWithSetting(s *wire.Setting) *listColumn {
	for i, column := range l.columns {
		if s != nil && column.setting == s {
			return &l.columns[i]
		}
	}
	return nil
}

func (l *deviceList) columnWithTag(tag string) *listColumn {
	for i, column := range l.columns {
		if tag != "" && column.tag == tag {
			return &l.columns[i]
		}
	}
	return nil
}

// parseHeader returns what a column holds, going by its header alone.
func (l *deviceList) parseHeader(header string) (listColumn, error) {
	if hasTagPrefix(header) {
		tag := strings.TrimSpace(header[len(tagPrefix):])
		return listColumn{header: header, tag: tag}, naming.CheckColumn(tag)
	}
	if s := l.settingFor(header); s != nil {
		if !isScalar(s) {
			return listColumn{header: header, intendedKey: s.Name}, notInCellError(s.Name, header)
		}
		return listColumn{header: header, setting: s}, nil
	}
	if s := l.remarkedSetting(header); s != nil {
		return l.remarkedColumn(header, s)
	}
	if meter := findMeterColumn(header, l.builder.deviceKeys); meter != nil {
		return listColumn{header: header, meter: meter}, meter.checkRemark(header)
	}
	if err := checkNotCoreKey(header); err != nil {
		return listColumn{header: header}, err
	}
	if key, spelling := findTypo(header, l.keys); key != "" {
		err := fmt.Errorf("did you mean %q? If not, %s", spelling, tagAdvice(header))
		return listColumn{header: header, intendedKey: key}, err
	}
	tag := tagFor(header, l.builder.tags)
	return listColumn{header: header, tag: tag}, naming.CheckColumn(tag)
}

func notInCellError(key, header string) error {
	return fmt.Errorf("%s does not fit in a cell, so give it on the input; %s", key, tagAdvice(header))
}

// checkNotCoreKey refuses a header that names one of the core's keys which no column can give.
func checkNotCoreKey(header string) error {
	folded := suggest.Fold(header)
	switch folded {
	case "pick":
		return notInCellError("pick", header)
	case "tags":
		return fmt.Errorf("give each tag a column of its own; %s", tagAdvice(header))
	}
	for _, s := range inputKeys {
		if suggest.Fold(s.Name) == folded && s.Name != memberKey {
			return fmt.Errorf("that key is for a whole input and cannot stand on a device; %s", tagAdvice(header))
		}
	}
	return nil
}

// findTypo returns the key of which a header is probably a misspelling, and the spelling that was meant, or "".
func findTypo(header string, keys []*wire.Setting) (key, spelling string) {
	names := append(keysOf(keys), "ct_ratio", "pt_ratio", "multiplier", "parent", "enabled")
	// Whether a column such as "Members" is meant for the core's key depends on its cells. See resemblesPin.
	if slices.Contains(keys, lookup(deviceKeys, memberKey)) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == memberKey })
	}
	if name := suggest.Typo(header, names); name != "" {
		return name, name
	}
	for _, s := range keys {
		// One-word aliases are left out, since an unrelated header such as "section" would pass for a typo of
		// "station".
		isOneWord := func(alias string) bool { return !strings.Contains(alias, " ") }
		phrases := slices.DeleteFunc(slices.Clone(s.Aliases), isOneWord)
		if alias := suggest.Typo(header, phrases); alias != "" {
			return s.Name, alias
		}
	}
	return "", ""
}

// tagFor returns the tag that a header stands for. It spells one of the input's tags
// as the input does, so that a cell replaces that tag.
func tagFor(header string, inherited map[string]string) string {
	key := table.Key(header)
	tag := key
	for _, name := range slices.Sorted(maps.Keys(inherited)) {
		if table.Key(name) == key {
			tag = name
		}
	}
	return tag
}

// reportMissingColumns reports the required keys that neither the list nor the input gives.
func (l *deviceList) reportMissingColumns() {
	for _, s := range l.keys {
		hasColumn := slices.ContainsFunc(l.columns, func(c listColumn) bool {
			return c.setting == s || c.intendedKey == s.Name
		})
		if !s.Required || hasColumn {
			continue
		}

		advice := "call one " + formatChoices(headersOf(s))
		if s.Name != "name" {
			if l.builder.table.node.mentions(s.Name) || !isScalar(s) {
				continue
			}
			advice += ", or give it on the input"
		}
		header := l.table.Header
		l.doc.addf(l.at(header.Line), "the list has no column for %s, only %q; %s. The input's devices_columns can rename a column",
			s.Name, header.Cells, advice)
		l.missingKeys = append(l.missingKeys, s.Name)
	}
}
