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
	mu sync.Mutex
	b  bytes.Buffer
}

func (l *lockedBuffer) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.Write(b)
}

func (l *lockedBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.String()
}

// alive is false for a zombie, which holds nothing.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func forked(t *testing.T, answer string) (pid int) {
	if runtime.GOOS != "linux" {
		t.Skip("process groups are followed on Linux only")
	}
	var f float64
	_, err := fmt.Sscanf(answer, "[%g", &f)
	must(t, err)
	t.Cleanup(func() {
		if alive(int(f)) {
			_ = syscall.Kill(int(f), syscall.SIGKILL)
		}
	})
	return int(f)
}

func TestWhatAPluginForksEndsWithItOrAtLeastDelaysNothing(t *testing.T) {
	h := newHost(t)
	read := startInput(t, h, "answer", "fork", "fork and escape")
	child := forked(t, read(1, time.Minute))
	forked(t, read(2, time.Minute))
	must(t, syscall.Kill(h.Status()[0].PID, syscall.SIGKILL))
	testserver.Eventually(t, "the restart", func() bool { return h.Status()[0].Restarts == 1 && !alive(child) && read(0, time.Minute) == answered })
}

// beAgent runs a plugin that forks, freezes it, and prints both pids.
func beAgent() {
	h := New(config.Plugins{Dirs: os.Args[1:]}, slog.Default())
	answers := make(chan []PollAnswer)
	in, err := h.Input("test", answers)
	if err == nil {
		_, err = in.Configure(nil, 0, [][]byte{[]byte(`{"does":"fork"}`)})
	}
	if err != nil || in.Poll([]PollRequest{{Timeout: time.Minute}}) != nil {
		panic(err)
	}
	child := (<-answers)[0].Reading.Values[0].Float()
	_ = syscall.Kill(h.Status()[0].PID, syscall.SIGSTOP)
	fmt.Printf("[%d [%.0f", h.Status()[0].PID, child)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

func TestAKilledAgentLeavesNoFrozenPluginAndNothingThatItForked(t *testing.T) {
	dir := newHost(t).where.Load().Dirs[0]
	agent := exec.Command(filepath.Join(dir, "rollcall-input-test"), dir)
	agent.Args[0] = "agent"
	printed, _ := agent.Output() // it ends by a signal
	first, second, _ := strings.Cut(string(printed), " ")
	pids := []int{forked(t, first), forked(t, second)}
	testserver.Eventually(t, "the orphans' end", func() bool { return !slices.ContainsFunc(pids, alive) })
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
		return h.Status()[0].Restarts > loopAfter
	})
	if text := log.String(); !h.Status()[0].CrashLoop || strings.Count(text, "crash loop") != 1 || strings.Count(text, "plugin is down") != loopAfter-1 {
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
	if got := read(2, time.Minute); !strings.Contains(got, "db://me:(secret)@host with (secret)") || read(0, time.Minute) != answered {
		t.Errorf("got %s", got)
	}
	text := log.String()
	if lines := strings.Count(text, "the password (secret)"); lines < linesAtOnce || lines > linesAtOnce+int(time.Since(began).Seconds())+1 || strings.Contains(text, "is 2.5") {
		t.Errorf("the log has %d lines, or a secret", lines)
	}
}

func TestAPinnedPluginStartsOnlyWithItsChecksum(t *testing.T) {
	h := newHost(t)
	where := *h.where.Load()
	sum, err := config.Checksum(filepath.Join(where.Dirs[0], "rollcall-input-test"))
	must(t, err)
	where.Checksums = map[string]string{"rollcall-input-test": sum, "rollcall-output-test": strings.Repeat("0", 64)}
	h.SetPluginConfig(where)
	if _, err := h.Describe(wire.KindOutput, "test"); err == nil || !strings.Contains(err.Error(), "has the SHA-256 "+sum) {
		t.Errorf("a wrong checksum: %v", err)
	}
	if got := startInput(t, h, "answer")(0, time.Minute); got != answered {
		t.Errorf("the right checksum: %s", got)
	}
}

// raw speaks the protocol without the SDK, and answers each device with its own nonsense.
type raw struct {
	wire.UnimplementedPluginServer
	wire.UnimplementedInputServer
}

var nonsense = []func() *wire.Answers{
	func() *wire.Answers { return &wire.Answers{Values: &wire.Values{Types: make([]byte, 10<<20)}} },
	func() *wire.Answers { return &wire.Answers{Traces: map[uint32]string{0: strings.Repeat("x", 20<<20)}} },
	func() *wire.Answers { // four million empty problems
		m := &wire.Answers{}
		m.ProtoReflect().SetUnknown(bytes.Repeat(protowire.AppendBytes(protowire.AppendTag(nil, 4, protowire.BytesType), nil), 4<<20))
		return m
	},
	func() *wire.Answers { return &wire.Answers{Devices: []uint32{99}, DeviceTimes: []int64{0}} },
}

func serveRaw() {
	plugin.Serve(&plugin.ServeConfig{HandshakeConfig: wire.Handshake(), GRPCServer: plugin.DefaultGRPCServer, Plugins: wire.Plugins(func(s *grpc.Server) {
		wire.RegisterPluginServer(s, raw{})
		wire.RegisterInputServer(s, raw{})
	})})
}

func (raw) Describe(context.Context, *wire.Empty) (*wire.Description, error) {
	return &wire.Description{Kind: wire.KindInput, Name: "raw"}, nil
}

func (raw) Watch(_ *wire.Empty, beats grpc.ServerStreamingServer[wire.Empty]) error {
	for beats.Send(&wire.Empty{}) == nil {
		time.Sleep(time.Second)
	}
	return nil
}

func (raw) Configure(_ context.Context, c *wire.InputConfig) (*wire.InputConfigured, error) {
	return &wire.InputConfigured{Layouts: []*wire.Layout{{Points: []*wire.Point{{Name: "v", Type: wire.Type_INT}}}},
		Devices: slices.Repeat([]*wire.InputConfigured_Device{{}}, len(c.Devices))}, nil
}

func (raw) Poll(stream grpc.BidiStreamingServer[wire.Polls, wire.Answers]) error {
	for {
		m, err := stream.Recv()
		if err == nil {
			err = stream.Send(nonsense[m.Devices[0]]())
		}
		if err != nil {
			return err
		}
	}
}

func TestNonsenseEndsThePluginAndCostsTheAgentLittle(t *testing.T) {
	h := newHost(t)
	answers := make(chan []PollAnswer, 1)
	in, err := h.Input("raw", answers)
	must(t, err)
	_, err = in.Configure(nil, 0, make([][]byte, len(nonsense)))
	must(t, err)
	for device := range nonsense {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		testserver.Eventually(t, "the plugin", func() bool { return in.Poll([]PollRequest{{Device: device, Timeout: time.Minute}}) == nil })
		r := (<-answers)[0].Reading
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !strings.Contains(fmt.Sprint(r.Problems), "the plugin is down") || allocated > 100<<20 {
			t.Errorf("nonsense %d: %v, for %d MiB", device, r.Problems, allocated>>20)
		}
	}
}
