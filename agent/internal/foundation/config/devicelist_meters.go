package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// meterColumn is a column of a device list that gives one of the keys of meters.
type meterColumn struct {
	key string
	// anyRatio is set if the header does not say which transformer is meant, so that each cell must. key then applies
	// to a cell with a plain number.
	anyRatio bool
	// needsBothSides is set if the header has a unit, as in "CT (A)". A plain number is then a rating and not a ratio.
	needsBothSides bool
}

func (m meterColumn) String() string {
	if m.anyRatio {
		return "the setting ct_ratio, pt_ratio or multiplier, as each cell says"
	}
	return "the setting " + m.key
}

// meterHeaders lists what people call each column.
var meterHeaders = []struct {
	meterColumn
	headers []string
}{
	{meterColumn{key: "ct_ratio"}, []string{"ct_ratio", "CT", "CTR", "current transformer", "current transformer ratio",
		"电流比", "电流变比", "电流倍率", "CT比", "CT变比", "CT倍率", "TA变比", "电流互感器", "电流互感器变比", "电流互感器倍率"}},
	{meterColumn{key: "pt_ratio"}, []string{"pt_ratio", "PT", "VT", "PTR", "VT ratio",
		"voltage transformer", "voltage transformer ratio",
		"电压比", "电压变比", "电压倍率", "PT比", "PT变比", "PT倍率", "TV变比", "电压互感器", "电压互感器变比", "电压互感器倍率"}},
	{meterColumn{key: "multiplier"}, []string{"multiplier", "meter multiplier", "billing multiplier",
		"multiplying factor", "multiplication factor",
		"倍率", "乘率", "综合倍率", "总倍率", "电表倍率", "计量倍率"}},
	{meterColumn{key: "multiplier", anyRatio: true}, []string{"CT/PT", "PT/CT", "CT/VT", "CT/PT ratio",
		"CT/VT ratio", "CT×PT", "CT*PT", "CT/PT变比", "互感器倍率"}},
	// Most meters have only a current transformer, and their lists do not name its kind.
	{meterColumn{key: "ct_ratio", anyRatio: true}, []string{"transformer ratio", "互感器", "变比", "互感器变比", "互感器比"}},
	{meterColumn{key: "parent"}, []string{"parent", "parent meter", "parent device", "upstream meter",
		"上级", "上级表", "上级电表", "上级表计", "上级仪表", "上级设备", "父表", "父级"}},
	{meterColumn{key: "enabled"}, []string{"enabled", "enable", "启用", "是否启用", "启用状态"}},
}

func allMeterHeaders() []string {
	var all []string
	for _, known := range meterHeaders {
		all = append(all, known.headers...)
	}
	return all
}

// These match one part of a header's remark.
var (
	// ratingUnit is the remark of a column that may hold one side of a transformer, as in "CT (A)" or "CT (x/5A)".
	ratingUnit = regexp.MustCompile(`^(k?[av]|[x.…]* ?/ ?\d+ ?[av]?)$|primary|secondary|一次|二次`)
	// ratioRemark says no more than that the column holds ratios.
	ratioRemark = regexp.MustCompile(`^(ratio|factor|multiplier|[x×倍]|变比|倍率|[cpv]t([/×*x ]+[cpv]t)?|k?[av] ?[/:] ?[av]|default[ :=]*1)$`)
)

// findMeterColumn returns the column that a header names, or nil. It finds only keys that are among coreKeys: if the
// plugin declares a key itself, the headers in meterHeaders do not apply to it.
func findMeterColumn(header string, coreKeys []*wire.Setting) *meterColumn {
	name, remark := table.SplitRemark(width.Fold.String(header))
	folded := suggest.Fold(name)
	for _, known := range meterHeaders {
		if !slices.ContainsFunc(known.headers, func(h string) bool { return suggest.Fold(h) == folded }) {
			continue
		}
		column := known.meterColumn
		if lookup(coreKeys, column.key) == nil || (column.anyRatio && !hasRatioKeys(coreKeys)) {
			return nil
		}
		column.needsBothSides = slices.ContainsFunc(remarkParts(remark), ratingUnit.MatchString)
		return &column
	}
	return nil
}

// checkRemark refuses a remark that may change what the cells mean, as in "Multiplier (×10)".
func (m meterColumn) checkRemark(header string) error {
	if m.key == "parent" {
		return nil // No remark changes a name.
	}
	_, remark := table.SplitRemark(header)
	for _, part := range remarkParts(remark) {
		if !ratingUnit.MatchString(part) && !ratioRemark.MatchString(part) && !isHarmlessRemark(part, lookup(meterKeys, m.key)) {
			return fmt.Errorf("%w, or %s", unknownRemarkError(part, m.key), tagAdvice(header))
		}
	}
	return nil
}

func hasRatioKeys(keys []*wire.Setting) bool {
	for _, key := range ratioKeys {
		if lookup(keys, key) == nil {
			return false
		}
	}
	return true
}

// addMeterCells puts a row's ratios, parent and switch into its table.
func (l *deviceList) addMeterCells(c checker, cells []string) {
	for i, column := range l.columns {
		if column.meter == nil || cells[i] == "" {
			continue
		}
		texts, err := column.meter.read(cells[i], l.columns)
		if err != nil {
			c.node.fields[column.meter.key] = l.cellNode(c.node.location, i, cells[i])
			c.refuseKey(column.meter.key, "%v", err)
			continue
		}

		for key, text := range texts {
			earlier := c.node.fields[key]
			if earlier == nil {
				c.node.fields[key] = l.cellNode(c.node.location, i, text)
				continue
			}
			// The assertion holds because cellNode made this node, and a cell of a meter's column stays a string.
			if !earlier.refused && !isSameValue(key, earlier.scalar.(string), text, l.table.Decimal) {
				c.refuseKey(key, "the column %q gives another %s; correct one, or %s", column.header, key, tagAdvice(column.header))
			}
		}
	}
}

// isSameValue compares ratios as numbers, so that 200/5 is 40, and other values as texts.
func isSameValue(key, a, b string, decimal ratio.Decimal) bool {
	for kind, ratioKey := range ratioKeys {
		if key == ratioKey {
			first, firstErr := ratio.Parse(a, kind, decimal)
			second, secondErr := ratio.Parse(b, kind, decimal)
			return firstErr == nil && secondErr == nil && first == second
		}
	}
	return a == b
}

var (
	switchWords = map[string]string{
		"是": "true", "启用": "true", "开": "true", "√": "true", "✓": "true", "✔": "true",
		"enabled": "true", "enable": "true",
		"否": "false", "停用": "false", "禁用": "false", "不启用": "false", "未启用": "false",
		"关": "false", "×": "false", "✗": "false", "✘": "false", "disabled": "false", "disable": "false",
	}
	noneWords = []string{"-", "--", "–", "—", "/", "n/a", "none", "无"}
)

// meansNone reports whether a cell that could hold a name says that there is none.
func meansNone(cell string) bool {
	return slices.Contains(noneWords, strings.ToLower(width.Fold.String(cell)))
}

// read returns the keys that a cell gives, each with its text.
func (m meterColumn) read(cell string, columns []listColumn) (map[string]string, error) {
	word := strings.ToLower(width.Fold.String(cell))
	switch {
	case m.key == "enabled" && switchWords[word] != "":
		cell = switchWords[word]
	case m.key == "enabled" && !strings.Contains(cell, "${"):
		cell = table.Whole(cell)
	case m.key == "parent" && meansNone(cell):
		cell = ""
	case m.needsBothSides && ratio.IsNumber(cell):
		return nil, fmt.Errorf(`under this header, %q may be only one side of the transformer; write both, as in "600/5", or call the column %q`, cell, m.key)
	case m.anyRatio:
		byKind, err := ratio.Split(cell, m.kindOfNumber(columns))
		texts := map[string]string{}
		for kind, text := range byKind {
			texts[ratioKeys[kind]] = text
		}
		return texts, err
	}
	return map[string]string{m.key: cell}, nil
}

// kindOfNumber says what a plain number is in a column of any ratio. It can include a voltage
// transformer, and so is a multiplier, unless another column accounts for that.
func (m meterColumn) kindOfNumber(columns []listColumn) sdk.Ratio {
	hasVoltageColumn := slices.ContainsFunc(columns, func(other listColumn) bool {
		return other.meter != nil && (other.meter.key == "pt_ratio" || other.meter.key == "multiplier")
	})
	if m.key == "ct_ratio" && hasVoltageColumn {
		return sdk.RatioCT
	}
	return sdk.RatioCTPT
}
