package modbus

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/codec"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/devicelog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type logPointSettings struct {
	Name    string    `help:"the device's point that this value belongs to" required:"true"`
	At      int       `help:"its first register in the record, counted from 0" required:"true" min:"0" max:"999"`
	Type    string    `help:"how the record holds it" required:"true" choices:"int16,uint16,int32,uint32,int64,uint64,float16,float32,float64,bcd16,bcd32,bcd64"`
	Order   string    `help:"the order in which bytes arrive; the live point's, if the type is the same" choices:"ABCD,CDAB,BADC,DCBA"`
	Bit     *int      `help:"the bit that holds a point that is true or false; 0 is the least significant" min:"0" max:"63"`
	Scale   *float64  `help:"the value is raw × scale + offset; the live point's, if the type is the same"`
	Offset  *float64  `help:"added after scaling; the live point's, if the type is the same and no scale is given"`
	Invalid []literal `help:"raw values that mean none; the live point's, if the type is the same"`
}

// codecType has no words if the type is not one that a log can hold.
func (s logPointSettings) codecType() codec.Type {
	return cmp.Or(codec.Types[s.Type], codec.OtherTypes[s.Type])
}

// logPoint is where a record holds one of the device's points.
type logPoint struct {
	point, at, words int
	codec            codec.Codec
	yields           sdk.Type // the live point's
}

// checkPoints returns the device's points that the log holds.
func (c *logCheck) checkPoints() (logged []int) {
	if len(c.Points) == 0 {
		c.invalid("points", "a log needs at least one point")
	}
	l := c.device.layout
	var points []logPoint
	for i, s := range c.Points {
		invalid := c.under(fmt.Sprintf("points[%d]", i))
		p := logPoint{at: s.At, point: slices.IndexFunc(l.described, func(p sdk.Point) bool { return p.Name == s.Name })}
		t := s.codecType()
		known := t.Words > 0
		p.words = t.Words
		switch {
		case !known && s.Type != "":
			invalid("type", `%q is not a type that a log can hold, such as "int16", "uint32" or "float32"`, s.Type)
		case known && c.RecordLength > 0 && s.At+p.words > c.RecordLength:
			invalid("at", "the value ends at register %d, and a record has registers 0 to %d", s.At+p.words-1, c.RecordLength-1)
		case known && s.At < c.Time.At+c.log.Stamp.Words() && c.Time.At < s.At+p.words:
			invalid("at", "the value overlaps the record's time; `at` counts registers from 0")
		}
		switch {
		case s.Name == "" || p.point < 0 && len(l.described) == 0: // reported already
		case p.point < 0:
			invalid("name", "the device has no point %q", s.Name)
		case slices.Contains(logged, p.point):
			invalid("name", "%q is in the record twice", s.Name)
		default:
			logged = append(logged, p.point)
			// What a point with a mistake would hand down is not known.
			if known && l.mistakes == nil {
				p.yields = l.described[p.point].Type
				p.codec = c.logCodec(s, &l.points[p.point], p.yields, invalid)
				points = append(points, p)
			}
		}
	}
	c.log.Decode = func(record []byte, r *sdk.Reading) {
		for i := range points {
			points[i].decode(record, r)
		}
	}
	slices.Sort(logged)
	return logged
}

// logCodec takes what s leaves out from the live point if both have one type.
// Another type is another encoding, so nothing is handed down, and whatever the
// live point needs has to be said again.
func (c *logCheck) logCodec(s logPointSettings, p *point, yields sdk.Type, invalid complain) codec.Codec {
	live := p.codec
	out := codec.Codec{Type: s.codecType()}
	same := out.Type == live.Type
	var inherited, assumed []string
	// inherit reports whether to take a key that s lacks and the live point has.
	inherit := func(key, neutral string) bool {
		if same {
			inherited = append(inherited, key)
		} else {
			invalid(key, "the live point has another type, so its `%s` may not hold for the log; give it here, as %s = %s if there is none", key, key, neutral)
		}
		return same
	}

	// A record whose count of seconds is valid has proved the order of its bytes.
	switch stamp := c.log.Stamp; {
	case s.Order != "":
		out.Order = codec.Orders[s.Order]
	case !same && stamp.Form == devicelog.Seconds:
		out.Order = stamp.Order
		if out.Order != live.Order {
			assumed = append(assumed, fmt.Sprintf("order = %q, like the record's time", cmp.Or(c.Time.Order, "ABCD")))
		}
	case live.Order != codec.Order{} && inherit("order", `"ABCD"`):
		out.Order = live.Order
	}

	for i, marker := range s.Invalid {
		if err := out.AddMarker(string(marker)); err != nil {
			invalid(fmt.Sprintf("invalid[%d]", i), "%w", err)
		}
	}
	if s.Invalid == nil && len(live.Markers) > 0 && inherit("invalid", "[]") {
		out.Markers = live.Markers
	}

	switch {
	case yields == sdk.Bool:
		out.Mask = s.mask(out.Type, invalid)
	case !yields.Numeric() || live.Field != nil:
		invalid("name", "%q is text or a field of bits, and neither can be read from a log", s.Name)
	case s.Bit != nil:
		invalid("bit", "the point is a number, and a bit is true or false")
	case s.Scale != nil || s.Offset != nil:
		out.Scale = s.scale(live, invalid)
	case p.factor.Count > 0:
		invalid("scale", "the live point's scale_register says nothing of the past; give the log's scale")
	case live.Scale != nil && inherit("scale", "1"):
		out.Scale = live.Scale
	case !same && live.Scale == nil && (live.Type.Kind == codec.Float) != (out.Type.Kind == codec.Float):
		assumed = append(assumed, "scale = 1")
	}

	line := fmt.Sprintf("%s is the %s at %d", s.Name, s.Type, s.At)
	if len(inherited) > 0 {
		line += ", with the live point's " + strings.Join(inherited, ", ")
	}
	if len(assumed) > 0 {
		text := strings.Join(assumed, " and ")
		line += ", taken to have " + text
		c.warnings = append(c.warnings, fmt.Sprintf("%q has another type in the log than live, and is taken to have %s; check the manual and write it in history.points", s.Name, text))
	}
	c.say("%s", line)
	return out
}

func (s logPointSettings) mask(t codec.Type, invalid complain) uint64 {
	switch {
	case s.Scale != nil:
		invalid("scale", "the point is true or false, and takes no scale")
	case s.Offset != nil:
		invalid("offset", "the point is true or false, and takes no offset")
	case s.Bit == nil:
		invalid("bit", "the point is true or false; say which bit holds it")
	case !t.IsInteger():
		invalid("bit", "a bit is taken from an integer, not from a %s", s.Type)
	case *s.Bit < 0 || *s.Bit >= t.Width():
		invalid("bit", "the value has bits 0 to %d", t.Width()-1)
	default:
		return 1 << *s.Bit
	}
	return 0
}

// scale never mixes half of the log's formula with half of the live point's.
func (s logPointSettings) scale(live codec.Codec, invalid complain) *codec.Scale {
	scale, offset := *cmp.Or(s.Scale, new(1.0)), *cmp.Or(s.Offset, new(0.0))
	live.Markers = nil
	liveOffset, _ := live.Decode(make([]byte, 2*live.Type.Words)) // a raw 0 is a value in every type
	switch {
	case scale == 0 || !finite(scale):
		invalid("scale", "the scale must be a number other than 0")
	case !finite(offset):
		invalid("offset", "the offset must be a number")
	case s.Scale == nil && live.Scale != nil:
		invalid("scale", "the live point is scaled; give the log's scale beside its offset")
	case s.Offset == nil && liveOffset.Float() != 0:
		invalid("offset", "the live point has an offset; give the log's beside its scale, as offset = 0 if there is none")
	default:
		return codec.NewScale(scale, offset)
	}
	return nil
}

func (p *logPoint) decode(record []byte, r *sdk.Reading) {
	v, err := p.codec.Decode(record[2*p.at : 2*(p.at+p.words)])
	if err != nil {
		r.SetProblem(p.point, sdk.BadSensorFailure, err.Error())
		return
	}
	v, ok := asType(v, p.yields)
	if !ok {
		r.SetProblem(p.point, sdk.BadConfigurationError, "the log's value is not a whole number that the live point's type can hold")
		return
	}
	r.Values[p.point] = v
}

// asType converts a number, since a point keeps one type. It never rounds to an integer.
func asType(v sdk.Value, t sdk.Type) (sdk.Value, bool) {
	const exact = 1 << 53 // beyond it, a float has lost digits
	switch f := v.Float(); {
	case v.Type() == t:
		return v, true
	case t == sdk.Float:
		return sdk.FloatValue(f), true
	case v.Type() == sdk.Uint:
		return sdk.IntValue(int64(v.Uint())), v.Uint() <= math.MaxInt64
	case v.Type() == sdk.Int:
		return sdk.UintValue(uint64(v.Int())), v.Int() >= 0
	case f != math.Trunc(f) || math.Abs(f) >= exact:
		return sdk.Value{}, false
	case t == sdk.Uint:
		return sdk.UintValue(uint64(f)), f >= 0
	default:
		return sdk.IntValue(int64(f)), true
	}
}
