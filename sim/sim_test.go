package sim

import (
	"bufio"
	"bytes"
	"context"
	"encoding/csv"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startSim runs the command until it is ready. Its stop function closes standard
// input and returns the exit status.
func startSim(t *testing.T, args ...string) (stop func() int) {
	t.Helper()
	stdin, closeStdin := io.Pipe()
	lines, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- run(t.Context(), append(args, "--exit-with-stdin"), stdin, stdout, t.Output())
		stdout.Close()
	}()
	if line, err := bufio.NewReader(lines).ReadString('\n'); !strings.HasPrefix(line, "ready") {
		t.Fatalf("the first line is %q, %v", line, err)
	}
	return func() int {
		closeStdin.Close()
		return <-status
	}
}

// runBriefly runs the command as if a signal had already come.
func runBriefly(t *testing.T, args ...string) (status int, stdout, stderr string) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var out, errs strings.Builder
	status = run(ctx, args, nil, &out, &errs)
	return status, out.String(), errs.String()
}

func readList(t *testing.T, dir, name string) [][]string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	rows, err := csv.NewReader(bytes.NewReader(content)).ReadAll()
	must(t, err)
	return rows
}

func TestDemoWritesAPipelineForDevicesThatAnswer(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	stop := startSim(t, "--demo", "--dir", dir)
	var pipeline struct {
		Agent  struct{ Site string }
		Inputs struct {
			Modbus []struct {
				Interval, Timeout string
				DevicesFile       string `toml:"devices_file"`
			}
		}
		Processors struct{ Range, Rate, Flaws []map[string]any }
		Outputs    struct{ File []struct{ Path string } }
	}
	_, err := toml.DecodeFile(filepath.Join(dir, "rollcall.toml"), &pipeline)
	must(t, err)
	if pipeline.Agent.Site != "demo" || len(pipeline.Inputs.Modbus) != 2 || len(pipeline.Processors.Range) == 0 ||
		len(pipeline.Processors.Rate) == 0 || len(pipeline.Processors.Flaws) == 0 ||
		pipeline.Outputs.File[0].Path != "out.jsonl" {
		t.Fatalf("the pipeline is %+v", pipeline)
	}
	for i, want := range []struct {
		devices  int
		function byte
		interval string
	}{{24, 3, "1s"}, {4, 4, "5s"}} {
		input := pipeline.Inputs.Modbus[i]
		rows := readList(t, dir, input.DevicesFile)
		if input.Interval != want.interval || input.Timeout != "500ms" ||
			strings.Join(rows[0], ",") != "name,address,area" || len(rows) != 1+want.devices {
			t.Fatalf("%+v lists %v", input, rows)
		}
		if got := readOneRegister(t, rows[1][1], 1, want.function); got != want.function {
			t.Errorf("%s answers with function %#x", rows[1][0], got)
		}
	}
	if status := stop(); status != 0 {
		t.Errorf("exit status %d", status)
	}
}

// readOneRegister reads one register, and returns the answer's function code.
func readOneRegister(t *testing.T, address string, unit, function byte) byte {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = conn.Write([]byte{0, 1, 0, 0, 0, 6, unit, function, 0, 0, 0, 1})
	must(t, err)
	answer := make([]byte, 8)
	_, err = io.ReadFull(conn, answer)
	must(t, err)
	return answer[7]
}

func TestFaultsAreOnWhenReady(t *testing.T) {
	dir := t.TempDir()
	stop := startSim(t, "--devices=3", "--units=3", "--port=0", "--dir", dir, "--fault=th-002=exception:4")
	defer stop()
	for i, row := range readList(t, dir, "transmitters.csv")[1:] {
		unit, err := strconv.ParseUint(row[2], 10, 8)
		must(t, err)
		want := []byte{3, 0x83, 3}[i]
		if got := readOneRegister(t, row[1], byte(unit), 3); got != want {
			t.Errorf("%s answers with function %#x, want %#x", row[0], got, want)
		}
	}
}

func TestBadCallsExitWithTwo(t *testing.T) {
	for args, want := range map[string]string{
		"--devises 3":                       "unknown flag",
		"--devices 0":                       "from 1 to 10000",
		"--devices 10001":                   "from 1 to 10000",
		"--meters -1":                       "negative",
		"--units 0":                         "at least 1",
		"--units 248":                       "from 1 to 247",
		"--port 65530":                      "go past 65535",
		"--port 0":                          "give --dir",
		"--delay 200":                       "missing unit",
		"--max-requests -1":                 "negative",
		"--demo --rope 5":                   "its own rope",
		"--rope -1":                         "--rope must",
		"--rope-rate 5":                     "needs --rope",
		"--rope 1 --rope-spacing 0":         "--rope-spacing",
		"--rope 1 --rope-port 0":            "give --dir",
		"--rope 1 --rope-start now":         "auto or command",
		"--rope 1 --rope-faults lose=1":     "not a fault of a rope",
		"--rope 1 --rope-faults drop=2":     "more than 1",
		"--rope 1 --rope-faults status=256": "out of range",
		"--demo":                            "give --dir",
		"--demo --devices 3":                "its own plant",
		"--fault th-001=quiet":              "not a fault",
		"--fault th-001=silent for":         "needs quotes",
		"--devices 1 --port 0 --fault th-002=silent": "no device matches",
	} {
		status, stdout, stderr := runBriefly(t, strings.Fields(args)...)
		if status != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, %q, %q; want 2 and %q", args, status, stdout, stderr, want)
		}
	}
}

func TestHelp(t *testing.T) {
	if status, stdout, _ := runBriefly(t, "--help"); status != 0 || !strings.Contains(stdout, "--devices") {
		t.Errorf("status %d, %q", status, stdout)
	}
}

func TestBusyPortExitsWithOne(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	port := strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
	status, _, stderr := runBriefly(t, "--devices=1", "--port", port)
	if status != 1 || !strings.Contains(stderr, "choose another first port") {
		t.Errorf("status %d, %q", status, stderr)
	}
}

func TestOnlyItsOwnPipelineIsReplaced(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		if status, _, stderr := runBriefly(t, "--port=0", "--dir", dir); status != 0 {
			t.Fatalf("status %d, %q", status, stderr)
		}
	}
	const mine = "[agent]\n"
	path := filepath.Join(dir, "rollcall.toml")
	must(t, os.WriteFile(path, []byte(mine), 0o600))
	status, _, _ := runBriefly(t, "--port=0", "--dir", dir)
	if got, err := os.ReadFile(path); status != 2 || string(got) != mine {
		t.Errorf("status %d, and the file holds %q, %v", status, got, err)
	}
}

func TestPollTimingLeavesTimeForSlowDevices(t *testing.T) {
	const ms = time.Millisecond
	for _, tt := range []struct {
		config            plant.Config
		interval, timeout time.Duration
	}{
		{plant.Config{Units: 1, Delay: 200 * ms}, time.Second, 500 * ms},
		{plant.Config{Units: 10, Delay: 200 * ms}, 3 * time.Second, 500 * ms},
		{plant.Config{Units: 1, Meters: 1, Delay: 400 * ms}, 2 * time.Second, 1500 * ms},
	} {
		if interval, timeout := pollTiming(tt.config); interval != tt.interval || timeout != tt.timeout {
			t.Errorf("%+v: got %v and %v", tt, interval, timeout)
		}
	}
}
