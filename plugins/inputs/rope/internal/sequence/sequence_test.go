package sequence

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/frame"
)

const perFrame = 10

// harness feeds a sequencer frames whose samples say where they belong.
type harness struct {
	*Sequencer
	now    time.Time
	counts map[string]int64

	end, stored, lost int64
	misplaced         int
	events            []string
}

func newHarness(change func(*Rules)) *harness {
	r := Rules{Bits: 32, Window: 8, Wait: 50 * time.Millisecond}
	if change != nil {
		change(&r)
	}
	h := &harness{now: time.Unix(1e9, 0), counts: map[string]int64{}}
	h.Sequencer = New(r, h)
	return h
}

func (h *harness) Append(_, _ uint32, samples []byte) {
	for sample := range slices.Chunk(samples, 8) {
		if binary.LittleEndian.Uint64(sample) != uint64(h.end) {
			h.misplaced++
		}
		h.end++
		h.stored++
	}
}

func (h *harness) Skip(n int64, _ string) {
	h.events = append(h.events, fmt.Sprintf("hole %d+%d", h.end/perFrame, n/perFrame))
	h.end += n
	h.lost += n
}

func (h *harness) Count(name string, n int64) { h.counts[name] += n }

// send pushes frame n, a millisecond after the last. A false one has the samples of another place.
func (h *harness) send(n int64, truthful bool) {
	f := frame.Frame{Index: uint64(n) * perFrame, Count: perFrame}
	if h.rules.PerFrame > 0 {
		f.Index = uint64(n)
	}
	f.Index = (f.Index + h.rules.First) & (1<<h.rules.Bits - 1)
	if !truthful {
		n += 1 << 40
	}
	for i := range int64(perFrame) {
		f.Samples = binary.LittleEndian.AppendUint64(f.Samples, uint64(n*perFrame+i))
	}
	h.now = h.now.Add(time.Millisecond)
	h.Push(Arrival{Frame: f, At: h.now})
	clear(f.Samples) // as the next datagram overwrites it
}

// play takes frames (3), ranges (3-9), false frames (x3), pauses (2s) and local drops (!5).
func (h *harness) play(script string) string {
	for _, word := range strings.Fields(script) {
		if d, err := time.ParseDuration(word); err == nil && d > 0 {
			h.now = h.now.Add(d)
			h.Tick(h.now)
			continue
		}
		from, to, _ := strings.Cut(strings.TrimLeft(word, "x!"), "-")
		n, _ := strconv.ParseInt(from, 10, 64)
		last, _ := strconv.ParseInt(cmp.Or(to, from), 10, 64)
		if word[0] == '!' {
			h.Missed(n)
			continue
		}
		for ; n <= last && h.brokenReason == ""; n++ {
			h.send(n, word[0] != 'x')
		}
	}

	if _, successors := h.Broken(); successors != nil {
		h.events = append(h.events, fmt.Sprintf("broken at index %d", successors[0].Index))
	} else {
		h.Close()
	}

	for _, name := range slices.Sorted(maps.Keys(h.counts)) {
		h.events = append(h.events, fmt.Sprint(name, " ", h.counts[name]))
	}
	return strings.Join(append([]string{fmt.Sprint(h.stored / perFrame)}, h.events...), ", ")
}

func frameCounter(bits int) func(*Rules) {
	return func(r *Rules) {
		r.Bits = bits
		r.PerFrame = perFrame
	}
}

func TestScripts(t *testing.T) {
	for name, tt := range map[string]struct {
		rules        func(*Rules)
		script, want string // want starts with the number of frames stored
	}{
		"reordered":                 {nil, "1 0 4 3 2 5", "6"},
		"repeated":                  {nil, "0 1 1 3 3 2 0 4", "5, repeated 3"},
		"hole by time":              {nil, "0 2 3 60ms 1 4", "4, hole 1+1, late 1"},
		"hole by window":            {nil, "0 2-10 1 11", "11, hole 1+1, late 1"},
		"hole before the last":      {nil, "0 1 3", "3, hole 2+1"},
		"long hole":                 {nil, "0-9 90000-90009", "20, hole 10+89990"},
		"joined in mid-run":         {nil, "501 500 502", "3, hole 0+500"},
		"joined late in the turn":   {nil, "400000000-400000009", "10, hole 0+400000000"},
		"wrap":                      {nil, "429496720-429496740", "21, hole 0+429496720"},
		"loss across the wrap":      {nil, "429496710-429496727 429496732-429496740", "27, hole 0+429496710, hole 429496728+4"},
		"first index near the wrap": {func(r *Rules) { r.First = 1<<32 - 25 }, "0 1 3 2 4", "5"},
		"wide index":                {func(r *Rules) { r.Bits = 64 }, "0 2 1 4", "4, hole 3+1"},
		"no index":                  {func(r *Rules) { r.Bits = 0 }, "0-4", "5"},
		"counter wraps":             {frameCounter(8), "0-254 257-600", "599, hole 255+2"},
		"counter laps in silence":   {frameCounter(8), "0-1999 300ms 2300", "2000, broken at index 252"},
		"counter laps in drops":     {frameCounter(8), "0-9 !256 266", "10, broken at index 10"},
		"counter pauses":            {frameCounter(8), "0-1999 300ms 2000", "2001"},

		"wild far ahead":     {nil, "0-4 x70000 5-99", "100, bad_frames 1"},
		"wild near ahead":    {nil, "0-4 x7 5-9", "10, bad_frames 1"},
		"wild, slow sensor":  {nil, "0 1s x2 1s 1 1s 2 1s 3", "4, bad_frames 1"},
		"wild on one waits":  {nil, "0 2 x2 1 3 4", "4, hole 2+1, bad_frames 2"},
		"wild behind":        {nil, "0-9 x3 x3 10", "11, bad_frames 2"},
		"wild first":         {nil, "x70000 0-4", "5, bad_frames 1"},
		"wild last":          {nil, "0-4 x70000", "5, bad_frames 1"},
		"wild beside a hole": {nil, "0 x70000 2 60ms 3", "3, hole 1+1, bad_frames 1"},

		"restart":                   {nil, "0-20000 x0-5", "20001, broken at index 0"},
		"restart, first lost":       {nil, "0-99 x3-9", "100, broken at index 30"},
		"restart after one frame":   {nil, "0 x0-5", "1, broken at index 0"},
		"restart after a repeat":    {nil, "0-99 98 x0-5", "100, broken at index 0, repeated 1"},
		"restart with same samples": {nil, "0-99 0-99", "100, broken at index 0"},
		"restart into the hole":     {nil, "5000-5020 x0-99", "21, hole 0+5000, broken at index 0"},
		"restart that looks ahead":  {nil, "400000000-400000020 1s x2-20", "21, hole 0+400000000, broken at index 20"},
		"restart of a counter":      {frameCounter(16), "0-65000 1s x0-20", "65001, broken at index 0"},
		"old repeats":               {nil, "0-20000 0 1 2 9000 1s 20001", "20002, late 1, repeated 3"},
		"a burst of repeats":        {nil, "0-199 50-150 1s 200", "201, repeated 101"},
	} {
		h := newHarness(tt.rules)
		if got := h.play(tt.script); got != tt.want || h.misplaced > 0 {
			t.Errorf("%s: got %q with %d samples misplaced, want %q", name, got, h.misplaced, tt.want)
		}
	}
}

func TestAFreeRunningIndexStartsAtItsFirstFrame(t *testing.T) {
	for script, want := range map[string]string{
		"1 0 2 4":               "4, hole 3+1",
		"x70000 0-99":           "100, bad_frames 1",
		"0-99 x9000000-9000020": "100, broken at index 89999985",
	} {
		h := newHarness(func(r *Rules) {
			r.FreeRunning = true
			r.First = 1<<32 - 15
		})
		if got := h.play(script); got != want || h.misplaced > 0 {
			t.Errorf("%s: got %q with %d samples misplaced, want %q", script, got, h.misplaced, want)
		}
	}
}

func TestEverySampleIsStoredInItsPlaceOrLost(t *testing.T) {
	const frames = 1500
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 1))
		h := newHarness(func(r *Rules) {
			r.Window = 32
			r.Bits = []int{32, 16, 8}[seed%3]
			if r.Bits == 8 {
				r.PerFrame = perFrame
			}
			r.First = rng.Uint64N(1 << r.Bits)
		})
		// Half the seeds shuffle beyond the window, which makes frames late.
		loss := 0.3 * rng.Float64()
		shuffle := []float64{12, 60}[seed%2]
		type sending struct {
			n  int64
			at float64
		}
		var wire []sending
		arrived := int64(0)
		for n := range int64(frames - 2) {
			if rng.Float64() < loss {
				continue
			}
			arrived++
			for first := true; first || rng.Float64() < 0.1; first = false {
				wire = append(wire, sending{n: n, at: float64(n) + shuffle*rng.Float64()})
			}
		}
		slices.SortFunc(wire, func(p, q sending) int { return cmp.Compare(p.at, q.at) })
		wire = append(wire, sending{n: frames - 2}, sending{n: frames - 1})
		wild := int64(0)
		for _, s := range wire {
			h.send(s.n, true)
			if h.rules.Bits == 32 && rng.IntN(200) == 0 {
				h.send(1e6+rng.Int64N(4e8), false)
				wild++
			}
		}
		h.Close()
		counted := h.stored/perFrame + h.counts[Bad] + h.counts[Late] + h.counts[Repeated]
		if h.brokenReason != "" || h.misplaced > 0 || h.stored+h.lost != frames*perFrame ||
			counted != int64(len(wire))+wild ||
			shuffle < 32 && h.stored != (arrived+2)*perFrame {
			t.Errorf("seed %d: %q; of %d frames and %d wild, %d differ; stored %d, lost %d, misplaced %d, %v",
				seed, h.brokenReason, len(wire), wild, arrived+2, h.stored, h.lost, h.misplaced, h.counts)
		}
	}
}

func TestReorderingAllocatesNothing(t *testing.T) {
	h := newHarness(nil)
	f := frame.Frame{Count: perFrame, Samples: make([]byte, 8*perFrame)}
	n := uint64(0)
	allocations := testing.AllocsPerRun(1, func() {
		for range 10_000 {
			for _, offset := range []uint64{1, 0, 0} {
				f.Index = (n + offset) * perFrame
				h.Push(Arrival{Frame: f, At: h.now})
			}
			n += 2
		}
	})
	if allocations > 0 || h.stored < 39_000*perFrame {
		t.Errorf("%v allocations for %d samples", allocations, h.stored)
	}
}
