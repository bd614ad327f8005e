package ledger

import (
	"errors"
	"slices"
	"testing"
)

func TestRunsAroundAPeriodHaveAMarginOnEachSide(t *testing.T) {
	l, _ := savedLedger(t)
	for _, c := range []struct {
		from, to int64
		want     []int64
	}{
		{4, 6, []int64{2, 3, 4, 5, 6, 7}},
		{4, 4, []int64{2, 3, 4, 5}},
		{-5, -4, []int64{0, 1}},
		{1, 2, []int64{0, 1, 2, 3}},
		{7, 8, []int64{5, 6, 7, 8, 9}},
		{20, 30, []int64{8, 9}},
	} {
		runs, err := l.RunsAround(meter, hour(c.from), hour(c.to), 2)
		must(t, err)
		var got []int64
		for _, run := range runs {
			got = append(got, run.From.Unix()/3600)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("from %d to %d: got %v, want %v", c.from, c.to, got, c.want)
		}
	}
}

func TestRunsAroundNoticesAnyRowThatIsMissing(t *testing.T) {
	for n := range int64(9) {
		l, db := savedLedger(t)
		_, err := db.Exec("DELETE FROM runs WHERE start = ?", hour(n).UnixNano())
		must(t, err)
		if _, err := l.RunsAround(meter, hour(n), hour(n+1), 1); !errors.Is(err, ErrMissing) {
			t.Errorf("without the run of hour %d, the error is %v", n, err)
		}
	}
}
