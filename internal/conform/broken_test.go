package conform

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// These plugins are correct except for one fault, which they choose by the name of their program.
var fault string

var plugins = map[string]func(){
	"input":          func() { sdk.ServeInput[scale]("scale") },
	"processor":      func() { sdk.ServeProcessor[jump]("jump") },
	"output":         func() { sdk.ServeOutput[archive]("archive") },
	"stream":         func() { sdk.ServeStream[ticker]("ticker") },
	"analyzer":       func() { sdk.ServeAnalyzer[peaks]("peaks") },
	"bare":           serveBare,
	"bare-processor": serveBareProcessor,
}

// exchange sends a line and waits for one.
func exchange(ctx context.Context, address, line string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if fault != "ignores-context" {
		stop := context.AfterFunc(ctx, func() { conn.Close() })
		defer stop()
	}
	fmt.Fprintln(conn, line)
	_, err = bufio.NewReader(conn).ReadString('\n')
	return err
}

type scale struct {
	Address string `help:"host:port" required:"true"`
	Divisor int    `help:"divides" default:"1"`

	failed bool
}

var (
	oneAtATime sync.Mutex
	allClosed  bool
)

func (s *scale) Describe() (sdk.Device, error) {
	d := sdk.Device{
		Link:   s.Address,
		Points: []sdk.Point{{Name: "weight", Type: sdk.Float}, {Name: "tare", Type: sdk.Int}},
		Logged: []int{0},
	}
	_, _, err := net.SplitHostPort(s.Address)
	switch {
	case fault == "panics-on-zero":
		d.Busy = time.Second / time.Duration(s.Divisor)
	case fault == "exits-on-zero" && s.Divisor == 0:
		os.Exit(1)
	case fault == "connects-early" && err == nil:
		err = exchange(context.Background(), s.Address, "")
	case fault == "shifting-points":
		d.Points[1].Unit = fmt.Sprint(os.Getpid())
	case fault == "takes-anything":
		err = nil
	case fault == "blames-nothing" && err != nil:
		return d, sdk.Invalid("host", "%v", err)
	}
	if err != nil {
		return d, sdk.Invalid("address", "%v", err)
	}
	return d, nil
}

func (s *scale) DescribeMetering() []sdk.Metering {
	switch fault {
	case "meters-one-point":
		return []sdk.Metering{{Ratio: sdk.RatioCT}}
	case "unknown-ratio":
		return []sdk.Metering{{Ratio: "vt"}, {}}
	}
	return []sdk.Metering{{Ratio: sdk.RatioCT}, {}}
}

func (s *scale) Read(ctx context.Context, r *sdk.Reading) error {
	if fault == "global-lock" {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
	}
	if s.failed && fault == "never-reconnects" || allClosed {
		return net.ErrClosed
	}
	if err := exchange(ctx, s.Address, ""); err != nil && fault != "stale-value" {
		s.failed = true
		return err
	}
	r.SetFloat(0, 12.5)
	switch fault {
	case "wrong-type":
		r.SetFloat(1, 1)
	case "forgets-point":
	default:
		r.SetInt(1, 1)
	}
	return nil
}

func (s *scale) Close() error {
	allClosed = fault == "closes-all"
	return nil
}

func (s *scale) History(_ context.Context, step *sdk.HistoryStep) error {
	for i := 0; i < step.Limit || fault == "past-limit" && i < 100; i++ {
		step.Add(step.From.Add(time.Duration(i)*time.Second), time.Time{}).SetFloat(0, 1)
	}
	step.Done = true
	return nil
}

type jump struct{ last *float64 }

var sharedJumps = map[string]*jump{}

func (j *jump) Check(o sdk.Observation) error {
	switch fault {
	case "assumes-int":
		o.Value.Int()
	case "slow":
		time.Sleep(checkTimeout / 4)
	case "by-chance":
		return sdk.Errorf(sdk.UncertainSensorNotAccurate, "%d", os.Getpid())
	case "shared-memory":
		if sharedJumps[o.Point.Name] == nil || o.Slot.Second() == 0 {
			sharedJumps[o.Point.Name] = &jump{}
		}
		j = sharedJumps[o.Point.Name]
	}
	last := j.last
	v := o.Value.Float()
	if !o.Live && fault != "learns-from-past" {
		return nil
	}
	j.last = &v
	if last != nil && (v > *last+5 || v < *last-5) {
		return sdk.Errorf(sdk.UncertainSensorNotAccurate, "jumped")
	}
	return nil
}

type archive struct {
	Address string `help:"host:port" required:"true"`

	waiting []string
}

func (*archive) Open(context.Context, sdk.OutputEnv) error { return nil }

func (a *archive) Write(ctx context.Context, b *sdk.Batch) error {
	for i, record := range b.Records {
		line := string(record.AppendJSON(nil))
		switch fault {
		case "doubles":
			line += time.Now().String()
		case "buffers":
			a.waiting = append(a.waiting, line)
			continue
		case "drops":
			continue
		case "assumes-readings":
			_ = record.(*sdk.Reading)
		}
		err := exchange(ctx, a.Address, line)
		if err == nil || fault == "swallows-errors" {
			continue
		}
		if fault != "refuses-when-down" {
			return err
		}
		b.Refuse(i, err.Error())
	}
	return nil
}

func (a *archive) Close() (err error) {
	for _, line := range a.waiting {
		err = errors.Join(err, exchange(context.Background(), a.Address, line))
	}
	return err
}

type ticker struct{}

var portTaken bool

func (*ticker) Describe() (sdk.Shape, []string, error) {
	shape := sdk.Shape{
		Axis:     sdk.Axis{Unit: "s", Step: 1},
		Encoding: sdk.Int16,
		Channels: []sdk.Channel{{Name: "x", Scale: 1}},
	}
	if fault == "shifting-shape" {
		shape.Axis.Start = float64(os.Getpid())
	}
	return shape, nil, nil
}

func (t *ticker) Receive(ctx context.Context, sink sdk.Sink) error {
	if portTaken {
		return errors.New("address already in use")
	}
	portTaken = fault == "keeps-port"
	if fault == "early-hole" {
		sink.Skip(1, "lost")
	}
	shape, _, _ := t.Describe()
	sink.Begin(shape)
	sink.Append(0, []byte{1, 0})
	sink.(sdk.PassSink).Halted("")
	if fault == "ignores-context" {
		ctx = context.Background()
	}
	<-ctx.Done()
	return nil
}

type peaks struct{}

var totalPeaks int

func (*peaks) Begin(*sdk.Run) error                  { return nil }
func (*peaks) End(sdk.RunEnd) ([]sdk.Finding, error) { return nil, nil }

func (*peaks) Block(b *sdk.Block) ([]sdk.Finding, error) {
	totalPeaks++
	var key int64
	switch fault {
	case "":
		key = b.First
	case "counts-on":
		key = int64(totalPeaks)
	case "by-chance":
		key = b.First + int64(os.Getpid())
	}
	return []sdk.Finding{
		{
			Type:   "peak",
			Key:    fmt.Sprint(key),
			Fields: map[string]sdk.Value{"peak": sdk.FloatValue(slices.Max(b.Values(0, nil)))},
		},
	}, nil
}

// bare is an input without the SDK, for the faults that the SDK prevents.
type bare struct {
	wire.UnimplementedInputServer
	address string
}

type bareBase struct{ wire.UnimplementedPluginServer }

func serveBare() {
	if fault == "chatters" {
		fmt.Println("hello")
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake(),
		Logger:          hclog.NewNullLogger(),
		GRPCServer:      plugin.DefaultGRPCServer,
		Plugins: wire.Plugins(func(s *grpc.Server) {
			wire.RegisterPluginServer(s, bareBase{})
			wire.RegisterInputServer(s, &bare{})
		}),
	})
}

func (bareBase) Describe(context.Context, *wire.Empty) (*wire.Description, error) {
	return &wire.Description{
		Kind:     "input",
		Name:     "bare",
		Settings: []*wire.Setting{{Name: "address", Type: wire.Setting_STRING}},
	}, nil
}

func (bareBase) Watch(_ *wire.Empty, beats grpc.ServerStreamingServer[wire.Empty]) error {
	for fault != "no-beats" && beats.Send(&wire.Empty{}) == nil {
		time.Sleep(10 * time.Millisecond)
	}
	<-beats.Context().Done()
	return nil
}

func (b *bare) Configure(_ context.Context, c *wire.InputConfig) (*wire.InputConfigured, error) {
	if parts := strings.Split(string(c.Settings), `"`); len(parts) > 3 {
		b.address = parts[3]
	}
	point := &wire.Point{Name: "x", Type: wire.Type_INT, Metering: &wire.Metering{Ratio: "ct"}}
	if fault == "rolls-over" {
		point.Metering.Rollover = 65536
	}
	return &wire.InputConfigured{
		Devices: []*wire.InputConfigured_Device{{}},
		Layouts: []*wire.Layout{{Points: []*wire.Point{point}}},
	}, nil
}

func (b *bare) Poll(rpc grpc.BidiStreamingServer[wire.Polls, wire.Answers]) error {
	for {
		m, err := rpc.Recv()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(rpc.Context(), time.Second) // not the poll's
		answer := &wire.Answers{Devices: m.Devices, DeviceTimes: []int64{0}, Values: wire.Append(nil, sdk.IntValue(1))}
		if err := exchange(ctx, b.address, ""); err != nil {
			answer.Problems = []*wire.Problem{{Point: sdk.AllPoints, Quality: wire.Quality_BAD_TIMEOUT, Reason: "silent"}}
		}
		cancel()
		_ = rpc.Send(answer)
		if fault == "answers-twice" {
			_ = rpc.Send(answer)
		}
	}
}
