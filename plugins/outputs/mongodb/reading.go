package mongodb

import (
	"reflect"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// reading is a document of `readings`. It has the shape of the JSON line.
type reading struct {
	ID          string    `bson:"_id"`
	Site        string    `bson:"site"`
	Input       string    `bson:"input"`
	Device      string    `bson:"device"`
	Slot        time.Time `bson:"slot"`
	CollectedAt time.Time `bson:"collected_at,omitempty"`
	DeviceTime  time.Time `bson:"device_time,omitempty"`
	Revision    int       `bson:"revision"`
	Quality     string    `bson:"quality"`
	Reason      string    `bson:"reason,omitempty"` // of a poll that failed as a whole
	Flags       []string  `bson:"flags"`
	Tags        bson.D    `bson:"tags"`
	Values      bson.D    `bson:"values"`
	Problems    bson.D    `bson:"problems,omitempty"`
	// Carried has the revision of each value that comes from another reading
	// of the slot than the one that the other fields describe.
	Carried map[string]int `bson:"carried,omitempty"`
	// CarriedFrom has the lineage of each carried value that has one.
	CarriedFrom map[string]lineage `bson:"carried_from,omitempty"`
	Lineage     lineage            `bson:",inline"`
	// Merges counts the replacements, so that a writer notices another's.
	Merges int `bson:"merges,omitempty"`
}

func newReading(r *sdk.Reading) *reading {
	s := r.Source
	d := &reading{
		ID:          key(s.Site, s.Input, s.Device, keyTime(r.Slot)),
		Site:        s.Site,
		Input:       s.Input,
		Device:      s.Device,
		Slot:        r.Slot,
		CollectedAt: r.CollectedAt,
		DeviceTime:  r.DeviceTime,
		Revision:    r.Revision,
		Quality:     r.Quality().String(),
		Flags:       flagNames(r.Flags),
		Tags:        tags(s.Tags),
		Values:      make(bson.D, 0, len(r.Values)),
	}
	for i, v := range r.Values {
		if !v.IsZero() {
			d.Values = append(d.Values, bson.E{Key: fieldName(s.Points[i].Name), Value: value(v)})
		}
	}
	for _, p := range r.Problems {
		if p.Point == sdk.AllPoints {
			d.Reason = p.Reason
		} else {
			d.Problems = append(d.Problems, bson.E{
				Key:   fieldName(s.Points[p.Point].Name),
				Value: cause(p.Quality.String(), p.Reason, p.Suspect),
			})
		}
	}
	return d
}

// absorb merges a new reading of the same slot into r, and reports whether r changed.
//
// One agent settles its own conflicts, and its higher revision holds all that
// is Good in the lower. Two agents each count from 1 and know nothing of each
// other, and nor do a store and its restored backup. So each point keeps the
// Good value of the newest version that has one. Between equals, what is stored stays.
func (r *reading) absorb(other reading) (changed bool) {
	if r.saysTheSame(other) {
		return false
	}
	noValueOfItsOwn := len(r.Values) == len(r.Carried)
	order := other.version().compare(r.version())
	if order > 0 || order == 0 && noValueOfItsOwn && len(other.Values) > 0 {
		other.Merges = r.Merges
		*r, other, changed = other, *r, true
		r.Values, r.Problems = slices.Clone(r.Values), slices.Clone(r.Problems) // the new reading may be tried again
	}
	failedWhole := len(r.Values) == 0 && len(r.Problems) == 0
	if !r.carry(other) {
		return changed
	}
	if failedWhole { // which now holds only for the points that are left
		for _, p := range other.Problems {
			r.Problems = append(r.Problems, bson.E{Key: p.Key, Value: cause(r.Quality, r.Reason, sdk.Value{})})
		}
	}
	r.Problems = slices.DeleteFunc(r.Problems, func(p bson.E) bool { return index(r.Values, p.Key) >= 0 })
	r.Quality = worst(r.Problems)
	r.Reason = ""
	return true
}

// saysTheSame keeps a replay, which has a later generation, from rewriting what is stored.
func (r *reading) saysTheSame(other reading) bool {
	return r.Revision == other.Revision && r.CollectedAt.Equal(other.CollectedAt) && len(r.Carried) == 0 &&
		r.Quality == other.Quality && r.Reason == other.Reason && equalFields(r.Values, other.Values) && equalFields(r.Problems, other.Problems)
}

func equalFields(a, b bson.D) bool {
	return slices.EqualFunc(a, b, func(a, b bson.E) bool { return reflect.DeepEqual(a, b) })
}

// carry takes each Good value that r lacks, or has from an older version.
func (r *reading) carry(other reading) (took bool) {
	for _, v := range other.Values {
		from := other.versionOf(v.Key)
		switch at := index(r.Values, v.Key); {
		case at < 0:
			r.Values = append(r.Values, v)
		case from.compare(r.versionOf(v.Key)) > 0:
			r.Values[at] = v
		default:
			continue
		}
		r.noteCarried(v.Key, from)
		took = true
	}
	return took
}

func (r *reading) noteCarried(point string, from version) {
	if r.Carried == nil {
		r.Carried = map[string]int{}
	}
	r.Carried[point] = from.revision
	if from.lineage == (lineage{}) {
		delete(r.CarriedFrom, point)
		return
	}
	if r.CarriedFrom == nil {
		r.CarriedFrom = map[string]lineage{}
	}
	r.CarriedFrom[point] = from.lineage
}

func (r *reading) version() version { return version{r.Lineage, r.Revision} }

func (r *reading) versionOf(point string) version {
	if revision, ok := r.Carried[point]; ok {
		return version{r.CarriedFrom[point], revision}
	}
	return r.version()
}

func worst(problems bson.D) string {
	result := sdk.Good
	for _, p := range problems {
		var name string
		fields, _ := p.Value.(bson.D)
		if at := index(fields, "quality"); at >= 0 {
			name, _ = fields[at].Value.(string)
		}
		var q sdk.Quality
		if q.UnmarshalText([]byte(name)) != nil || q == 0 {
			return sdk.Quality(0).String() // one that a later version wrote must not pass for Good
		}
		result = max(result, q)
	}
	return result.String()
}

func index(d bson.D, key string) int {
	return slices.IndexFunc(d, func(e bson.E) bool { return e.Key == key })
}
