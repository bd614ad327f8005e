package sdk_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// gauge is a stream. A real one would take its samples from a socket.
type gauge struct {
	Spacing float64 `help:"the travel between two samples, in mm" default:"0.5"`
}

func (g *gauge) shape() sdk.Shape {
	return sdk.Shape{
		Axis:     sdk.Axis{Name: "distance", Unit: "mm", Step: g.Spacing},
		Encoding: sdk.Int16,
		Channels: []sdk.Channel{{Name: "thickness", Unit: "mm", Scale: 0.01}},
	}
}

func (g *gauge) Describe() (sdk.Shape, []string, error) { return g.shape(), nil, nil }

func (g *gauge) Receive(ctx context.Context, sink sdk.Sink) error {
	sink.Begin(g.shape())
	sink.Append(0, binary.LittleEndian.AppendUint16(nil, 250))
	sink.Skip(3, "a frame was lost")
	sink.Append(0, binary.LittleEndian.AppendUint16(nil, 180))
	sink.End("the strip has passed")
	<-ctx.Done()
	return nil
}

func ExampleServeStream() {
	sdk.ServeStream[gauge]("gauge", sdk.Summary("Receives a thickness gauge's samples"))
}

// printer is a sink for a test.
type printer struct{ sdk.Sink }

func (printer) Begin(s sdk.Shape)               { fmt.Println("begin", s.Channels[0].Name) }
func (printer) Append(_ uint32, samples []byte) { fmt.Printf("samples %d\n", samples) }
func (printer) Skip(n int64, reason string)     { fmt.Println("hole of", n, "since", reason) }
func (printer) End(reason string)               { fmt.Println("end, since", reason) }

func ExampleStream() {
	var stream sdk.Stream = &gauge{Spacing: 0.5}
	ctx, stop := context.WithCancel(context.Background())
	stop()
	if err := stream.Receive(ctx, printer{}); err != nil {
		panic(err)
	}
	// Output:
	// begin thickness
	// samples [250 0]
	// hole of 3 since a frame was lost
	// samples [180 0]
	// end, since the strip has passed
}

// thin is a processor of streams.
type thin struct {
	Min float64 `help:"the least thickness that passes, in mm" default:"2"`
}

func (*thin) Begin(run *sdk.Run) error {
	if run.Channels[0].Name != "thickness" {
		return sdk.Invalid("min", "the stream %s measures no thickness", run.Input)
	}
	return nil
}

func (t *thin) Block(b *sdk.Block) ([]sdk.Finding, error) {
	var found []sdk.Finding
	for i, thickness := range b.Values(0, nil) {
		sample := b.First + int64(i)
		if thickness < t.Min {
			found = append(found, sdk.Finding{
				Type: "thin",
				// The key is the same when the run is fed again, so the finding is stored once.
				Key:    strconv.FormatInt(sample, 10),
				Fields: map[string]sdk.Value{"position_mm": sdk.FloatValue(b.Run.Axis.Position(sample))},
			})
		}
	}
	return found, nil
}

func (*thin) End(sdk.RunEnd) ([]sdk.Finding, error) { return nil, nil }

func ExampleServeAnalyzer() {
	sdk.ServeAnalyzer[thin]("thin", sdk.Summary("Finds where a strip is too thin"))
}

func ExampleAnalyzer() {
	var analyzer sdk.Analyzer = &thin{Min: 2}
	run := &sdk.Run{Shape: (&gauge{Spacing: 0.5}).shape()}
	if err := analyzer.Begin(run); err != nil {
		panic(err)
	}
	found, err := analyzer.Block(&sdk.Block{Run: run, First: 4, Data: []byte{250, 0, 180, 0}})
	fmt.Println(found, err)
	// Output: [{thin 5 map[position_mm:2.5]}] <nil>
}
