package revise

// Tally counts what became of the values that were offered.
type Tally struct {
	// Added filled a point that had no Good value, and Replaced one that had.
	Added    int `json:"added"`
	Replaced int `json:"replaced"`
	// Suspect were stored as anomalies, since they failed a check.
	Suspect int `json:"suspect"`
	// Kept were not stored, since the stored value won or was the same.
	Kept int `json:"kept"`
	// Differing counts the Kept that differed from the stored value.
	Differing int `json:"differing"`
	// EarlierRatio were multiplied by the ratio that their slot had, which is not the present one.
	EarlierRatio int `json:"earlier_ratio,omitempty"`
	// Refused could not be stored; it counts them by reason.
	Refused map[string]int `json:"refused"`
}

func (t *Tally) refuse(reason string, count int) {
	if t.Refused == nil {
		t.Refused = map[string]int{}
	}
	t.Refused[reason] += count
}
