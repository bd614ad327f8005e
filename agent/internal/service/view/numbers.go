package view

import (
	"encoding/json"
	"math"
	"strconv"
)

// Numbers marshals with null for what is not a finite number.
type Numbers []float64

// MarshalJSON implements [json.Marshaler].
func (n Numbers) MarshalJSON() ([]byte, error) {
	out := []byte{'['}
	for i, v := range n {
		if i > 0 {
			out = append(out, ',')
		}
		if math.IsNaN(v) || math.IsInf(v, 0) {
			out = append(out, "null"...)
		} else {
			out = strconv.AppendFloat(out, v, 'g', -1, 64)
		}
	}
	return append(out, ']'), nil
}

// UnmarshalJSON implements [json.Unmarshaler]. Left to itself, a null would become 0.
func (n *Numbers) UnmarshalJSON(text []byte) error {
	var values []*float64
	err := json.Unmarshal(text, &values)
	*n = make(Numbers, len(values))
	for i, v := range values {
		(*n)[i] = math.NaN()
		if v != nil {
			(*n)[i] = *v
		}
	}
	return err
}
