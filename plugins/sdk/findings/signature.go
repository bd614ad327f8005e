package findings

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// TypeSignature is the type of a [Signature].
const TypeSignature = "signature"

// A level is stored in 16 bits, as its natural logarithm in thousandths.
const (
	codeBytes   = 2
	codesPerLog = 1000
	codeOfOne   = 1 << 15
	unknownCode = 0
)

// Signature is part of a record of how the height of the rope's own signal rises and
// falls along it. The agent aligns runs by it. A [SignatureMeter] makes the parts.
type Signature struct {
	Channel string
	// Start is the position of the first level. Step leads to the next, and is negative on a run backwards.
	Start, Step float64
	// Levels are the root mean square of the signal without its drift, or NaN where that is not known.
	Levels []float64
}

// Finding returns the part as an analyzer reports it. Levels are rounded to 0.1 %.
func (s Signature) Finding() sdk.Finding {
	var packed []byte
	for _, level := range s.Levels {
		packed = binary.LittleEndian.AppendUint16(packed, encodeLevel(level))
	}
	return sdk.Finding{
		Type: TypeSignature,
		Key:  fmt.Sprintf("%s-%.0f", s.Channel, s.Start),
		Fields: map[string]sdk.Value{
			"channel":  sdk.StringValue(s.Channel),
			"start_mm": millimetres(s.Start),
			"step_mm":  sdk.FloatValue(s.Step),
			"levels":   sdk.StringValue(base64.StdEncoding.EncodeToString(packed)),
		},
	}
}

// ParseSignature reads the fields of a signature. It has no levels if they cannot be read.
func ParseSignature(fields map[string]sdk.Value) Signature {
	s := Signature{
		Channel: fields["channel"].String(),
		Start:   numberOrZero(fields["start_mm"]),
		Step:    numberOrZero(fields["step_mm"]),
	}
	packed, err := base64.StdEncoding.DecodeString(fields["levels"].String())
	if err != nil {
		return s
	}
	for ; len(packed) >= codeBytes; packed = packed[codeBytes:] {
		s.Levels = append(s.Levels, decodeLevel(binary.LittleEndian.Uint16(packed)))
	}
	return s
}

// encodeLevel returns unknownCode for a level that is NaN or out of range.
func encodeLevel(level float64) uint16 {
	code := math.Round(math.Log(level)*codesPerLog) + codeOfOne
	if code >= 1 && code <= math.MaxUint16 {
		return uint16(code)
	}
	return unknownCode
}

func decodeLevel(code uint16) float64 {
	if code == unknownCode {
		return math.NaN()
	}
	return math.Exp((float64(code) - codeOfOne) / codesPerLog)
}
