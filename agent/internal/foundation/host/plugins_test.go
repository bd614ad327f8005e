//go:build unix

package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The test binary is also the plugins, by the name under which it is started.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "rollcall-input-test", "rollcall-input-misnamed":
		sdk.ServeInput[testInput]("test")
	case "rollcall-input-picking":
		sdk.ServeInput[pickingInput]("picking")
	case "rollcall-input-raw":
		serveRaw()
	case "rollcall-input-metered":
		sdk.ServeInput[meteredInput]("metered")
	case "rollcall-output-metered":
		sdk.ServeOutput[meterOutput]("metered")
	case "agent":
		runAgentThatIsKilled()
	case "rollcall-processor-test":
		sdk.ServeProcessor[testProcessor]("test")
	case "rollcall-output-test":
		sdk.ServeOutput[testOutput]("test")
	default:
		os.Exit(m.Run())
	}
}

// testInput behaves as its setting Does says.
type testInput struct {
	Does   string `default:"answer"`
	Weight float64
}

func (in *testInput) Describe() (sdk.Device, error) {
	if in.Weight < 0 {
		return sdk.Device{}, sdk.Invalid("weight", "is negative")
	}
	points := []sdk.Point{{Name: "weight", Type: sdk.Float}, {Name: "note", Type: sdk.String}}
	return sdk.Device{Points: points}, nil
}

func (in *testInput) Read(ctx context.Context, r *sdk.Reading) error {
	switch in.Does {
	case "exit":
		os.Exit(3)
	case "flood":
		for {
			fmt.Fprintln(os.Stderr, "the password is", in.Weight, strings.Repeat("!", 100))
		}
	case "fork", "fork and escape":
		helper := exec.Command("sleep", "600")
		helper.Stderr = os.NewFile(2, "")
		helper.SysProcAttr = &syscall.SysProcAttr{Setsid: in.Does != "fork"}
		signal.Ignore(syscall.SIGTERM)
		err := helper.Start()
		r.SetFloat(0, float64(helper.Process.Pid))
		r.SetString(1, "")
		return err
	case "leak":
		return errors.New("cannot reach db://me:p%40ss+word@host with p@ss+word")
	case "panic":
		panic("oops")
	case "wait":
		<-ctx.Done()
		return ctx.Err()
	case "ignore the deadline":
		time.Sleep(time.Hour)
	case "give nonsense":
		r.SetFloat(0, math.NaN())
		r.SetInt(1, 7)
		return nil
	case "live in 2255":
		r.DeviceTime = time.Date(2255, 1, 1, 0, 0, 0, 0, time.UTC)
	case "live in 2600": // in nanoseconds, this wraps round to 2015
		r.DeviceTime = time.Date(2600, 1, 1, 0, 0, 0, 0, time.UTC)
	case "live in UTC+14":
		r.DeviceTime = time.Now().Add(14 * time.Hour)
	case "give nothing":
		return nil
	case "claim Good":
		r.SetProblem(0, sdk.Good, "trust me")
		return sdk.Errorf(sdk.Good, "really")
	}
	r.SetFloat(0, in.Weight)
	if in.Does == "fail halfway" {
		return sdk.Errorf(sdk.BadDeviceFailure, "jammed")
	}
	r.SetString(1, os.Getenv("A_SECRET")) // It is empty unless the agent leaks its environment.
	return nil
}

// testProcessor flags a value that is the same as the point's last.
type testProcessor struct{ last sdk.Value }

func (p *testProcessor) Check(o sdk.Observation) error {
	if p.last == o.Value {
		return sdk.Errorf(sdk.UncertainSensorNotAccurate, "%s of %s is stuck", o.Point.Name, o.Source.Device)
	}
	p.last = o.Value
	return nil
}

// testOutput prints its records, and refuses outages.
type testOutput struct{ stdout io.Writer }

func (o *testOutput) Open(_ context.Context, env sdk.OutputEnv) error {
	o.stdout = env.Stdout
	return nil
}

func (o *testOutput) Close() error { return nil }

func (o *testOutput) Write(_ context.Context, b *sdk.Batch) error {
	if b.Mark == "later" {
		return errors.New("not now")
	}
	for i, r := range b.Records {
		fmt.Fprintf(o.stdout, "%s\n", r.AppendJSON(nil))
		if r.Kind() == sdk.KindOutage {
			b.Refuse(i, "no outages")
		}
	}
	return nil
}
