package view

import (
	"math"

	"github.com/dustin/go-humanize"
)

// Rounded prints a distance to a tenth.
func Rounded(n float64) string {
	if math.Abs(n) < 0.05 {
		return "0" // and not -0
	}
	return humanize.Commaf(math.Round(n*10) / 10)
}
