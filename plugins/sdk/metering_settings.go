package sdk

// MeteringSettings are the keys by which a user declares a point's [Metering].
// An input embeds them in the settings of a point, so that they are spelled and
// checked as in every other input.
type MeteringSettings struct {
	Ratio      string   `help:"which of the device's transformer ratios multiplies it: ct for a current, pt for a voltage, ct_pt for power and energy" choices:"ct,pt,ct_pt,none" example:"\"ct_pt\""`
	Rollover   *float64 `help:"the value at which a counter returns to 0, as the meter shows it, before the ratios" example:"100000"`
	Resets     bool     `help:"a counter is cleared by design: each day, shift, order or session"`
	MaxPerHour *float64 `help:"the most that a counter can count in an hour, after the ratios" example:"5000"`
}

// Metering returns what the keys declare of a point. It calls invalid for each
// mistake, with the key that has it, so that the caller can make an [Invalid] of it.
func (s MeteringSettings) Metering(p Point, invalid func(key, format string, args ...any)) Metering {
	amount := func(key string, given *float64) float64 {
		if given == nil {
			return 0
		}
		if *given == 0 {
			invalid(key, "must be above 0; remove it if it is not known")
		}
		return *given
	}
	m := Metering{
		Rollover:   amount("rollover", s.Rollover),
		Resets:     s.Resets,
		MaxPerHour: amount("max_per_hour", s.MaxPerHour),
	}
	if s.Ratio != "none" {
		m.Ratio = Ratio(s.Ratio)
	}
	m.findMistakes(p, invalid)
	return m
}
