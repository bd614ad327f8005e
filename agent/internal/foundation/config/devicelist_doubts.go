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

var (
	numberWord = regexp.MustCompile(`(#|no\.?|nr\.?|number|addr\.?|address|adresse)$`)
	// conversion is a header over what is meant to be done to each device's values.
	conversion = regexp.MustCompile(`^(scal(e|ing)|gain|offset|formula|[cpv]t(primary|secondary|rating|size)?)$|(fa[ck]tor|multiplier|divisor|ratio|(byte|word)(order|swap)|endian(ness)?)$|倍率|变比|系数|字节序`)
)

// doubt asks about a column that would give wrong values if it were only a tag.
// It returns the key that may be meant, if there is one.
func doubt(t *table.Table, column int, keys []*wire.Setting) (meant, problem string) {
	header := t.Header.Cells[column]
	if hasTagPrefix(header) {
		return "", ""
	}
	if s := shortenedID(t, column, keys); s != nil {
		return s.Name, fmt.Sprintf("it holds small numbers; if they are each device's %s, call it %[1]q, or %s", s.Name, asTag(header))
	}
	if s := lengthenedKey(t, column, keys); s != nil {
		return s.Name, fmt.Sprintf("if it holds each device's %s, call it %[1]q, or %s", s.Name, asTag(header))
	}
	if conversion.MatchString(suggest.Fold(header)) && slices.ContainsFunc(t.Rows, func(r table.Row) bool {
		return !slices.Contains([]string{"", "-", "0", "1"}, table.Whole(r.Cells[column]))
	}) {
		return "", `it seems meant to change values; call a transformer's ratio "ct_ratio", "pt_ratio" or "multiplier", say anything else in the points, or ` + asTag(header)
	}
	return "", ""
}

func hasColumn(t *table.Table, s *wire.Setting, keys []*wire.Setting) bool {
	return slices.ContainsFunc(t.Header.Cells, func(h string) bool { return settingFor(h, keys) == s })
}

// lengthenedKey returns the setting, such as port, that a column of whole
// numbers such as Gateway Port or Port No seems to give, unless another column does.
func lengthenedKey(t *table.Table, column int, keys []*wire.Setting) *wire.Setting {
	word := numberWord.ReplaceAllString(suggest.Fold(t.Header.Cells[column]), "")
	i := slices.IndexFunc(keys, func(s *wire.Setting) bool {
		return s.Type == wire.Setting_INTEGER && strings.HasSuffix(word, suggest.Fold(s.Name)) && !hasColumn(t, s, keys)
	})
	if i < 0 || !slices.ContainsFunc(t.Rows, func(r table.Row) bool {
		_, err := strconv.Atoi(table.Whole(r.Cells[column]))
		return err == nil
	}) {
		return nil
	}
	return keys[i]
}

// shortenedID returns the setting, such as unit_id, that a column such as Unit
// seems to give, unless another column does. As a tag it would leave every
// device at the default id, reading its neighbor's values.
func shortenedID(t *table.Table, column int, keys []*wire.Setting) *wire.Setting {
	header := suggest.Fold(t.Header.Cells[column])
	i := slices.IndexFunc(keys, func(s *wire.Setting) bool {
		return s.Type == wire.Setting_INTEGER && s.Lookalikes != "" && regexp.MustCompile(s.Lookalikes).MatchString(header)
	})
	if i < 0 || hasColumn(t, keys[i], keys) {
		return nil
	}
	small := 0
	other := 0
	for _, row := range t.Rows {
		if n, err := strconv.ParseUint(table.Whole(row.Cells[column]), 10, 64); err == nil && (keys[i].Max == nil || float64(n) <= *keys[i].Max) {
			small++
		} else if row.Cells[column] != "" {
			other++
		}
	}
	if small == 0 || small < other {
		return nil
	}
	return keys[i]
}
