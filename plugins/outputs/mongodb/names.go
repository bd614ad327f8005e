package mongodb

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var (
	idEscaper = strings.NewReplacer("%", "%25", "/", "%2F", "\x00", "%00")
	// Only a % that could be taken for an escape gets one, so that "load_%" stays as it is.
	fieldEscaper = strings.NewReplacer("\x00", "%00", "%00", "%2500", "%25", "%2525")
)

// documentID joins the parts of a record's key, so that different parts never give the same _id.
func documentID(parts ...string) string {
	escaped := make([]string, len(parts))
	for i, part := range parts {
		escaped[i] = idEscaper.Replace(part)
	}
	return strings.Join(escaped, "/")
}

func idTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// fieldName escapes NUL, which ends a name in BSON. Dots and dollars can stay,
// because documents are only written whole and a name is never used as a path.
func fieldName(name string) string {
	if !strings.ContainsAny(name, "%\x00") {
		return name
	}
	return fieldEscaper.Replace(name)
}

func bsonValue(v sdk.Value) any {
	switch v.Type() {
	case sdk.Float:
		return v.Float()
	case sdk.Int:
		return v.Int()
	case sdk.Uint:
		if v.Uint() <= math.MaxInt64 {
			return int64(v.Uint())
		}
		// BSON has no unsigned type. A decimal is exact, and compares and sums with other numbers.
		const exponentZero = 6176 << 49
		return bson.NewDecimal128(exponentZero, v.Uint())
	case sdk.Bool:
		return v.Bool()
	case sdk.String:
		return v.String()
	}
	return nil
}

func tagFields(m map[string]string) bson.D {
	return sortedFields(m, func(text string) any { return text })
}

// sortedFields fixes the order of the fields, which counts when MongoDB compares documents.
func sortedFields[V any](m map[string]V, convert func(V) any) bson.D {
	d := make(bson.D, 0, len(m))
	for _, name := range slices.Sorted(maps.Keys(m)) {
		d = append(d, bson.E{Key: fieldName(name), Value: convert(m[name])})
	}
	return d
}

// flagNames never returns nil, which would be stored as null.
func flagNames(f sdk.Flags) []string { return append([]string{}, f.Names()...) }
