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
	// Merges counts how often the document was replaced. A writer uses it to detect a concurrent replacement.
	Merges int `bson:"merges,omitempty"`
}

func newReading(r *sdk.Reading) *reading {
	s := r.Source
	d := &reading{
		ID:          documentID(s.Site, s.Input, s.Device, idTime(r.Slot)),
		Site:        s.Site,
		Input:       s.Input,
		Device:      s.Device,
		Slot:        r.Slot,
		CollectedAt: r.CollectedAt,
		DeviceTime:  r.DeviceTime,
		Revision:    r.Revision,
		Quality:     r.Quality().String(),
		Flags:       flagNames(r.Flags),
		Tags:        tagFields(s.Tags),
		Values:      make(bson.D, 0, len(r.Values)),
	}
	for i, v := range r.Values {
		if !v.IsZero() {
			d.Values = append(d.Values, bson.E{Key: fieldName(s.Points[i].Name), Value: bsonValue(v)})
		}
	}
	for _, p := range r.Problems {
		if p.Point == sdk.AllPoints {
			d.Reason = p.Reason
		} else {
			d.Problems = append(d.Problems, bson.E{
				Key:   fieldName(s.Points[p.Point].Name),
				Value: problemFields(p.Quality.String(), p.Reason, p.Suspect),
			})
		}
	}
	return d
}

// merge merges a new reading of the same slot into r, and reports whether r changed.
//
// Within one agent, a higher revision holds every Good value of a lower one. But two agents number their revisions
// independently, and so do a store and its restored backup. So the merge goes point by point: each point keeps the Good
// value of the newest version that has one. On a tie, the stored value stays.
func (r *reading) merge(incoming reading) bool {
	if r.sameContent(incoming) {
		return false
	}

	// The reading that wins describes the slot, and the other only fills in values.
	loser := incoming
	replaced := r.losesTo(incoming)
	if replaced {
		loser = *r
		*r = incoming
		r.Merges = loser.Merges
		// The incoming reading must stay as it is, since it may be tried again.
		r.Values = slices.Clone(r.Values)
		r.Problems = slices.Clone(r.Problems)
	}

	pollFailed := len(r.Values) == 0 && len(r.Problems) == 0
	if carried := r.carryValues(loser); !carried {
		return replaced
	}
	if pollFailed {
		// The poll's failure now holds only for the points that still have no value.
		for _, p := range loser.Problems {
			r.Problems = append(r.Problems, bson.E{Key: p.Key, Value: problemFields(r.Quality, r.Reason, sdk.Value{})})
		}
	}
	r.Problems = slices.DeleteFunc(r.Problems, func(p bson.E) bool { return fieldIndex(r.Values, p.Key) >= 0 })
	r.Quality = worstQuality(r.Problems)
	r.Reason = ""
	return true
}

// losesTo reports whether other is newer than r, or is as new and has values while r has only carried ones.
func (r *reading) losesTo(other reading) bool {
	if order := other.version().compare(r.version()); order != 0 {
		return order > 0
	}
	onlyCarried := len(r.Values) == len(r.Carried)
	return onlyCarried && len(other.Values) > 0
}

// sameContent reports whether two readings are equal apart from their lineage. A replay has a later generation, and
// without this check it would rewrite what is stored.
func (r *reading) sameContent(other reading) bool {
	return r.Revision == other.Revision &&
		r.CollectedAt.Equal(other.CollectedAt) &&
		len(r.Carried) == 0 &&
		r.Quality == other.Quality &&
		r.Reason == other.Reason &&
		equalFields(r.Values, other.Values) &&
		equalFields(r.Problems, other.Problems)
}

func equalFields(a, b bson.D) bool {
	return slices.EqualFunc(a, b, func(a, b bson.E) bool { return reflect.DeepEqual(a, b) })
}

// carryValues takes each Good value that r lacks or has from an older version, and reports whether it took any.
func (r *reading) carryValues(other reading) bool {
	carried := false
	for _, v := range other.Values {
		from := other.versionOf(v.Key)
		i := fieldIndex(r.Values, v.Key)
		switch {
		case i < 0:
			r.Values = append(r.Values, v)
		case from.compare(r.versionOf(v.Key)) > 0:
			r.Values[i] = v
		default:
			continue
		}
		r.noteCarried(v.Key, from)
		carried = true
	}
	return carried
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

func (r *reading) version() version { return version{lineage: r.Lineage, revision: r.Revision} }

func (r *reading) versionOf(point string) version {
	if revision, ok := r.Carried[point]; ok {
		return version{lineage: r.CarriedFrom[point], revision: revision}
	}
	return r.version()
}

func worstQuality(problems bson.D) string {
	result := sdk.Good
	for _, p := range problems {
		var name string
		fields, _ := p.Value.(bson.D)
		if at := fieldIndex(fields, "quality"); at >= 0 {
			name, _ = fields[at].Value.(string)
		}
		var q sdk.Quality
		if err := q.UnmarshalText([]byte(name)); err != nil || q == 0 {
			// A quality that a later version of Rollcall wrote must not pass for Good.
			return sdk.Quality(0).String()
		}
		result = max(result, q)
	}
	return result.String()
}

func fieldIndex(d bson.D, key string) int {
	return slices.IndexFunc(d, func(e bson.E) bool { return e.Key == key })
}
