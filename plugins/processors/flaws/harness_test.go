package flaws

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

const testScale = 100

// signal is a run's raw samples, two channels each.
type signal struct {
	run  *sdk.Run
	data []byte
}

func newRun(startMM, spacingMM float64) *sdk.Run {
	return &sdk.Run{Shape: sdk.Shape{
		Axis: sdk.Axis{Name: "distance", Unit: "mm", Start: startMM, Step: spacingMM}, Encoding: sdk.Int16,
		Channels: []sdk.Channel{{Name: "lf", Scale: testScale}, {Name: "lma", Scale: testScale}},
	}}
}

func record(r ropemodel.Rope, lengthMM float64) signal {
	words := make([]int16, ropemodel.Channels*int(math.Round(lengthMM/math.Abs(r.SpacingMM))))
	r.Fill(0, words)
	data, _ := binary.Append(nil, binary.LittleEndian, words)
	return signal{run: newRun(r.StartMM, r.SpacingMM), data: data}
}

func (s signal) count() int64 { return int64(len(s.data) / 4) }

func (s signal) sample(mm float64) int64 {
	return int64(math.Round((mm - s.run.Axis.Start) / s.run.Axis.Step))
}

// set overwrites the local-fault channel.
func (s signal) set(sample int64, word uint16) {
	binary.LittleEndian.PutUint16(s.data[4*sample:], word)
}

// setArea overwrites the loss-of-area channel.
func (s signal) setArea(sample int64, word uint16) {
	binary.LittleEndian.PutUint16(s.data[4*sample+2:], word)
}

// add raises one value of a sample.
func (s signal) add(sample int64, channel int, by float64) {
	word := s.data[4*sample+2*int64(channel):]
	binary.LittleEndian.PutUint16(word, binary.LittleEndian.Uint16(word)+uint16(int16(math.Round(by))))
}

func (s signal) block(from, to int64) *sdk.Block {
	return &sdk.Block{Run: s.run, First: from, Data: s.data[4*from : 4*to]}
}

// blocks cuts the signal up, and leaves out the holes, which are pairs of positions.
func (s signal) blocks(holes ...float64) (all []*sdk.Block) {
	edges := []int64{0}
	for _, mm := range holes {
		edges = append(edges, s.sample(mm))
	}
	edges = append(edges, s.count())
	for ; len(edges) > 0; edges = edges[2:] {
		for at := edges[0]; at < edges[1]; at += sdk.MaxBlockSamples {
			all = append(all, s.block(at, min(at+sdk.MaxBlockSamples, edges[1])))
		}
	}
	return all
}

func beginAnalyzer(tb testing.TB, config string, run *sdk.Run) *analyzer {
	tb.Helper()
	a := &analyzer{}
	must(tb, settings.Decode([]byte(config), a))
	must(tb, a.Validate())
	must(tb, a.Begin(run))
	return a
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

type fields = map[string]sdk.Value

type result struct {
	flaws, rough []fields
	unsearched   []fields
	summary      fields
	byKey        map[string]fields
	baselines    []sdk.Finding
}

// haltBlock stands for a halt among a run's blocks.
var haltBlock = &sdk.Block{}

// inspect runs the processor, and checks what holds for every run.
func inspect(t *testing.T, config string, s signal, blocks []*sdk.Block, baselines ...sdk.Finding) result {
	t.Helper()
	a := beginAnalyzer(t, config, s.run)
	a.Recall(baselines)
	var all []sdk.Finding
	for _, b := range blocks {
		if b == haltBlock {
			found, err := a.Halt()
			must(t, err)
			all = append(all, found...)
			continue
		}
		found, err := a.Block(b)
		must(t, err)
		all = append(all, found...)
	}

	found, err := a.End(sdk.RunEnd{Extent: s.count()})
	must(t, err)
	return newResult(t, append(all, found...))
}

// newResult sorts a run's findings by type, and checks that they agree with each other and with the summary.
func newResult(t *testing.T, all []sdk.Finding) result {
	t.Helper()
	r := result{byKey: map[string]fields{}}
	types := map[string]sdk.Type{}
	for _, f := range all {
		if r.byKey[f.Type+f.Key] != nil {
			t.Errorf("two findings are %s %s", f.Type, f.Key)
		}
		r.byKey[f.Type+f.Key] = f.Fields
		for name, v := range f.Fields {
			if was, ok := types[name]; ok && was != v.Type() || v.String() == "null" {
				t.Errorf("%s is %v, of type %v", name, v, v.Type())
			}
			types[name] = v.Type()
		}
		switch f.Type {
		case "flaw":
			r.flaws = append(r.flaws, f.Fields)
		case "rough":
			r.rough = append(r.rough, f.Fields)
		case "unsearched":
			r.unsearched = append(r.unsearched, f.Fields)
		case sdk.TypeBaseline:
			r.baselines = append(r.baselines, f)
		case "summary":
			r.summary = f.Fields
		}
	}

	if got := r.summary["flaws"].Int(); got != int64(len(r.flaws)) {
		t.Errorf("the summary counts %d flaws of %d", got, len(r.flaws))
	}
	if got := r.summary["stretches"].Int(); got != int64(len(r.rough)+len(r.unsearched)) {
		t.Errorf("the summary counts %d stretches of %d", got, len(r.rough)+len(r.unsearched))
	}
	return r
}

// flawAt returns the first flaw within 10 mm of a position, or nil.
func (r result) flawAt(mm float64) fields {
	for _, f := range r.flaws {
		if math.Abs(f["position_mm"].Float()-mm) <= 10 {
			return f
		}
	}
	return nil
}

func (r result) expectFlaws(t *testing.T, positions ...float64) {
	t.Helper()
	ok := len(r.flaws) == len(positions)
	for _, mm := range positions {
		ok = ok && r.flawAt(mm) != nil
	}
	if !ok {
		t.Fatalf("want flaws at %v, got %v", positions, r.flaws)
	}
}

func expectNear(t *testing.T, f fields, name string, want, within float64) {
	t.Helper()
	if got := f[name].Float(); !(math.Abs(got-want) <= within) {
		t.Errorf("%s is %v, want %v ± %v", name, got, want, within)
	}
}
