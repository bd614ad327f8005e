package view

import (
	"encoding/json"
	"math"
	"strconv"
)

// Numbers is a list whose JSON has null for what is not a finite number.
type Numbers []float64

// MarshalJSON implements [json.Marshaler].
func (n Numbers) MarshalJSON() ([]byte, error) {
	out := []byte{'['}
	for i, value := range n {
		if i > 0 {
			out = append(out, ',')
		}
		if math.IsNaN(value) || math.IsInf(value, 0) {
			out = append(out, "null"...)
		} else {
			out = strconv.AppendFloat(out, value, 'g', -1, 64)
		}
	}
	return append(out, ']'), nil
}

// UnmarshalJSON implements [json.Unmarshaler]. It makes NaN of a null, which would otherwise become 0.
func (n *Numbers) UnmarshalJSON(text []byte) error {
	var values []*float64
	if err := json.Unmarshal(text, &values); err != nil {
		return err
	}
	numbers := make(Numbers, len(values))
	for i, value := range values {
		numbers[i] = math.NaN()
		if value != nil {
			numbers[i] = *value
		}
	}
	*n = numbers
	return nil
}
