//go:build unix

package host

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/secret"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (l *lockedBuffer) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffer.Write(b)
}

func (l *lockedBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffer.String()
}

// isAlive is false for a zombie, which holds nothing.
func isAlive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// forkedPID returns the process id with which a text or a described reading begins.
// It kills that process when the test ends.
func forkedPID(t *testing.T, text string) int {
	if runtime.GOOS != "linux" {
		t.Skip("process groups are followed on Linux only")
	}
	var value float64
	_, err := fmt.Sscanf(strings.TrimPrefix(text, "values: "), "%g", &value)
	must(t, err)
	pid := int(value)
	t.Cleanup(func() {
		if isAlive(pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	return pid
}

func TestWhatAPluginForksEndsWithItOrAtLeastDelaysNothing(t *testing.T) {
	h := newHost(t)
	read := startInput(t, h, "answer", "fork", "fork and escape")
	child := forkedPID(t, read(1, time.Minute))
	forkedPID(t, read(2, time.Minute))
	must(t, syscall.Kill(h.Status()[0].PID, syscall.SIGKILL))
	testserver.Eventually(t, "the restart", func() bool {
		return h.Status()[0].Restarts == 1 && !isAlive(child) && read(0, time.Minute) == goodAnswer
	})
}

// runAgentThatIsKilled runs a plugin that forks, freezes it, and prints both pids.
func runAgentThatIsKilled() {
	h := New(config.Plugins{Dirs: os.Args[1:]}, slog.Default())
	answers := make(chan *Answers)
	in, err := h.Input("test", answers)
	if err != nil {
		panic(err)
	}
	if _, err := in.Configure(nil, 0, []DeviceSettings{{JSON: []byte(`{"does":"fork"}`)}}); err != nil {
		panic(err)
	}
	if err := in.Poll([]PollRequest{{Timeout: time.Minute}}); err != nil {
		panic(err)
	}
	child := (<-answers).At(0).Reading.Values[0].Float()
	_ = syscall.Kill(h.Status()[0].PID, syscall.SIGSTOP)
	fmt.Printf("%d %.0f", h.Status()[0].PID, child)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

func TestAKilledAgentLeavesNoFrozenPluginAndNothingThatItForked(t *testing.T) {
	dir := newHost(t).programs.config.Load().Dirs[0]
	agent := exec.Command(filepath.Join(dir, "rollcall-input-test"), dir)
	agent.Args[0] = "agent"
	printed, _ := agent.Output() // it ends by a signal
	first, second, _ := strings.Cut(string(printed), " ")
	pids := []int{forkedPID(t, first), forkedPID(t, second)}
	testserver.Eventually(t, "the orphans' end", func() bool { return !slices.ContainsFunc(pids, isAlive) })
}

func TestPluginsThatAllFreezeAreReplacedSideBySide(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	startInput(t, h, "answer")
	_, _, err := h.Processor("test", nil)
	must(t, err)
	_, _, err = h.Output("test", "mine", nil, nil)
	must(t, err)
	frozen := h.Status()
	for _, p := range frozen {
		must(t, syscall.Kill(p.PID, syscall.SIGSTOP))
	}
	testserver.Eventually(t, "the restarts", func() bool {
		return !slices.ContainsFunc(h.Status(), func(s Status) bool {
			return !s.Running || s.Restarts != 1 || !strings.Contains(s.LastError, "no sign of life")
		})
	})
	if len(frozen) != 3 || slices.ContainsFunc(frozen, func(s Status) bool { return syscall.Kill(s.PID, 0) == nil }) {
		t.Errorf("of %+v, one is left", frozen)
	}
}

func TestACrashLoopIsReportedOnce(t *testing.T) {
	t.Parallel()
	var log lockedBuffer
	h := newLoggedHost(t, &log)
	read := startInput(t, h, "exit")
	testserver.Eventually(t, "the loop", func() bool {
		read(0, time.Minute)
		return h.Status()[0].Restarts > crashLoopFailures
	})
	text := log.String()
	loops := strings.Count(text, "crash loop")
	failures := strings.Count(text, "plugin is down")
	if !h.Status()[0].CrashLoop || loops != 1 || failures != crashLoopFailures-1 {
		t.Errorf("status %+v, and the log:\n%s", h.Status(), text)
	}
}

func TestAFloodIsCutAndSecretsAreHidden(t *testing.T) {
	var log lockedBuffer
	h := newLoggedHost(t, &log)
	h.AddSecrets(Secrets{Values: append(secret.InURL("db://me:p%40ss+word@host"), "is 2.5")})
	read := startInput(t, h, "answer", "flood", "leak")
	began := time.Now()
	read(1, time.Millisecond)
	testserver.Eventually(t, "the flood", func() bool { return strings.Contains(log.String(), "floods the log") })
	if got := read(2, time.Minute); !strings.Contains(got, "db://me:(secret)@host with (secret)") {
		t.Errorf("the device that leaks: got %s", got)
	}
	if got := read(0, time.Minute); got != goodAnswer {
		t.Errorf("the sound device: got %s", got)
	}

	text := log.String()
	lines := strings.Count(text, "the password (secret)")
	maxLines := logBurstLines + int(time.Since(began).Seconds()) + 1
	if lines < logBurstLines || lines > maxLines || strings.Contains(text, "is 2.5") {
		t.Errorf("the log has %d lines, or a secret", lines)
	}
}

func TestAPinnedPluginStartsOnlyWithItsChecksum(t *testing.T) {
	h := newHost(t)
	plugins := *h.programs.config.Load()
	sum, err := config.Checksum(filepath.Join(plugins.Dirs[0], "rollcall-input-test"))
	must(t, err)
	plugins.Checksums = map[string]string{"rollcall-input-test": sum, "rollcall-output-test": strings.Repeat("0", 64)}
	h.SetPluginConfig(plugins)
	_, err = h.Describe(wire.KindOutput, "test")
	if err == nil || !strings.Contains(err.Error(), "has the SHA-256 "+sum) {
		t.Errorf("a wrong checksum: %v", err)
	}
	if got := startInput(t, h, "answer")(0, time.Minute); got != goodAnswer {
		t.Errorf("the right checksum: %s", got)
	}
}

// rawInput speaks the protocol without the SDK, and answers each device with a malformed message of its own.
type rawInput struct {
	wire.UnimplementedPluginServer
	wire.UnimplementedInputServer
}

var malformedAnswers = []func() *wire.Answers{
	func() *wire.Answers { return &wire.Answers{Values: &wire.Values{Types: make([]byte, 10<<20)}} },
	func() *wire.Answers { return &wire.Answers{Traces: map[uint32]string{0: strings.Repeat("x", 20<<20)}} },
	func() *wire.Answers { // four million empty problems
		m := &wire.Answers{}
		const problemsField = 4
		emptyProblem := protowire.AppendBytes(protowire.AppendTag(nil, problemsField, protowire.BytesType), nil)
		m.ProtoReflect().SetUnknown(bytes.Repeat(emptyProblem, 4<<20))
		return m
	},
	func() *wire.Answers { return &wire.Answers{Devices: []uint32{99}, DeviceTimes: []int64{0}} },
}

func serveRaw() {
	register := func(s *grpc.Server) {
		wire.RegisterPluginServer(s, rawInput{})
		wire.RegisterInputServer(s, rawInput{})
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake(),
		GRPCServer:      plugin.DefaultGRPCServer,
		Plugins:         wire.Plugins(register),
	})
}

func (rawInput) Describe(context.Context, *wire.Empty) (*wire.Description, error) {
	return &wire.Description{Kind: wire.KindInput, Name: "raw"}, nil
}

func (rawInput) Watch(_ *wire.Empty, beats grpc.ServerStreamingServer[wire.Empty]) error {
	for beats.Send(&wire.Empty{}) == nil {
		time.Sleep(time.Second)
	}
	return nil
}

func (rawInput) Configure(_ context.Context, c *wire.InputConfig) (*wire.InputConfigured, error) {
	return &wire.InputConfigured{
		Layouts: []*wire.Layout{{Points: []*wire.Point{{Name: "v", Type: wire.Type_INT}}}},
		Devices: slices.Repeat([]*wire.InputConfigured_Device{{}}, len(c.Devices)),
	}, nil
}

func (rawInput) Poll(stream grpc.BidiStreamingServer[wire.Polls, wire.Answers]) error {
	for {
		m, err := stream.Recv()
		if err != nil {
			return err
		}
		answer := malformedAnswers[m.Devices[0]]()
		if err := stream.Send(answer); err != nil {
			return err
		}
	}
}

func TestNonsenseEndsThePluginAndCostsTheAgentLittle(t *testing.T) {
	h := newHost(t)
	answers := make(chan *Answers, 1)
	in, err := h.Input("raw", answers)
	must(t, err)
	_, err = in.Configure(nil, 0, make([]DeviceSettings, len(malformedAnswers)))
	must(t, err)
	for device := range malformedAnswers {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		requests := []PollRequest{{Device: device, Timeout: time.Minute}}
		testserver.Eventually(t, "the plugin", func() bool { return in.Poll(requests) == nil })
		r := (<-answers).At(0).Reading
		runtime.ReadMemStats(&after)
		allocated := after.TotalAlloc - before.TotalAlloc
		if !strings.Contains(fmt.Sprint(r.Problems), "the plugin is down") || allocated > 100<<20 {
			t.Errorf("nonsense %d: %v, for %d MiB", device, r.Problems, allocated>>20)
		}
	}
}
