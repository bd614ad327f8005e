package e2e

import (
	"bufio"
	"fmt"
	"go/format"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk/conformance"
)

func TestEachScaffoldPassesItsOwnTestAndHasAValidPipeline(t *testing.T) {
	for _, kind := range []string{"input", "processor", "output"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := newPluginModule(t, kind, "my-"+kind)
			assertMatches(t, s.goCommand("test", "-v", "-vet=off"), "--- PASS: TestConformance/restart")
			s.expect(0, "check")
			for _, file := range []string{"main.go", "main_test.go"} {
				if tidy, err := format.Source([]byte(s.readFile(file))); err != nil || string(tidy) != s.readFile(file) {
					t.Errorf("gofmt would change %s: %v", file, err)
				}
			}
		})
	}
}

func TestScaffoldingRefusesAWrongCallAndWritesNothing(t *testing.T) {
	s := newSite(t, "# mine")
	for call, want := range map[string]string{
		"inptu scale":         `did you mean "input"`,
		"input ../scale":      "cannot be a plugin's name",
		"input scale --dir .": "is not empty",
		"input scale --sdk .": "does not hold Rollcall's go.mod",
	} {
		assertMatches(t, s.expect(2, strings.Fields("scaffold "+call)...).Stderr, want)
	}
	if files, _ := os.ReadDir(s.Dir); len(files) != 1 || s.readFile("rollcall.toml") != "# mine" {
		t.Errorf("the folder holds %v", files)
	}
}

// fakeScale answers each question with its weight, unless it is mute.
func fakeScale(t *testing.T, kg float64, mute *atomic.Bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serveScale(conn, kg, mute)
		}
	}()
	return listener.Addr().String()
}

func serveScale(conn net.Conn, kg float64, mute *atomic.Bool) {
	defer conn.Close()
	questions := bufio.NewScanner(conn)
	for questions.Scan() && questions.Text() == "?" {
		if !mute.Load() {
			fmt.Fprintln(conn, kg)
		}
	}
}

func TestAVendorsInputGetsSlotsTimeoutsListsGapsAndTheBuffer(t *testing.T) {
	vendor := newPluginModule(t, "input", "scale")
	if lines := strings.Count(vendor.readFile("main.go"), "\n"); lines >= 40 {
		t.Errorf("the input has %d lines", lines)
	}
	if !strings.Contains(readFile(t, "../docs/tutorial.md"), vendor.readFile("main.go")) {
		t.Error("docs/tutorial.md does not show the input as it is scaffolded")
	}

	var mute atomic.Bool
	db := testserver.Influx(t)
	weights := map[string]float64{"dock-1": 12.5, "dock-2": 7.25}
	db.Stop()
	s := newSite(t, fmt.Sprintf("[agent]\nplugin_dirs = [%q]\n[[inputs.scale]]\ninterval = '1s'\ntimeout = '800ms'\ndevices_file = 'scales.csv'\n"+
		"[[outputs.influxdb]]\nurl = %q\ndatabase = 'plant'\n", vendor.Dir, db.URL))
	must(t, s.Write("scales.csv", fmt.Sprintf("name,address,hall\ndock-1,%s,north\ndock-2,%s,south\n",
		fakeScale(t, weights["dock-1"], new(atomic.Bool)), fakeScale(t, weights["dock-2"], &mute))))
	awaitQuality := func(quality string) {
		since := time.Now()
		testserver.Eventually(t, quality, func() bool {
			// There are none before the store is made.
			lines, _ := rig.Lines(s.Do("query", "--json", "--device", "dock-2").Stdout)
			return slices.ContainsFunc(lines, func(l rig.Line) bool { return l.Quality == quality && l.Slot.After(since) })
		})
	}

	agent := s.start()
	awaitQuality("Good")
	mute.Store(true)
	awaitQuality("BadTimeout")
	mute.Store(false)
	agent.Kill() // All that it has collected is still undelivered.
	db.Start()

	agent = s.start()
	awaitQuality("Good")
	must(t, agent.Stop())

	assertMatches(t, s.expect(1, "gaps", "--device", "dock-2").Stdout, "dock-2 .* BadTimeout")
	for device, lines := range requireAccounted(t, s.jsonLines("query", "--outages"), 2, time.Second) {
		hall := map[string]string{"dock-1": "north", "dock-2": "south"}[device]
		var want, got []string
		for _, l := range lines {
			if l.Quality == "Good" {
				want = append(want, fmt.Sprint(l.Slot.Format(time.RFC3339), " ", weights[device], " ", hall))
			} else if l.Quality == "BadTimeout" && (len(l.Values) > 0 || !strings.HasPrefix(l.Reason, "no answer in")) {
				t.Errorf("a timeout is stored as %+v", l)
			}
		}
		for _, row := range db.Query("plant", fmt.Sprintf("SELECT weight, hall FROM scale WHERE device = '%s'", device)) {
			got = append(got, fmt.Sprint(row["time"], " ", row["weight"], " ", row["hall"]))
		}
		if len(want) < 2 || !slices.Equal(got, want) {
			t.Errorf("%s: InfluxDB has %q, want %q", device, got, want)
		}
	}
}

// pythonExample returns the example's program, beside its generated messages.
func pythonExample(t *testing.T) string {
	if exec.Command("/usr/bin/python3", "-c", "import grpc, google.protobuf").Run() != nil {
		testserver.Missing(t, "python3-grpcio or python3-protobuf")
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../examples/python")))
	protoc := exec.Command(testserver.Need(t, "protoc"), "-I../plugins/sdk", "--python_out="+dir, "rollcall.proto")
	if out, err := protoc.CombinedOutput(); err != nil {
		t.Fatalf("protoc: %v\n%s", err, out)
	}
	program := filepath.Join(dir, "rollcall-input-pyscale")
	must(t, os.Symlink("pyscale.py", program))
	return program
}

func TestThePythonInputConformsAndIsReadByTheAgent(t *testing.T) {
	t.Parallel()
	program := pythonExample(t)
	address := fakeScale(t, 12.5, new(atomic.Bool))
	conformance.Test(t, conformance.Plugin{
		Program:  program,
		Settings: fmt.Sprintf("address = %q", address),
		Peer:     address,
		Invalid:  []string{"address = 'no port'"},
	})

	s := newSite(t, strings.Replace(readFile(t, "../examples/python/rollcall.toml"), "127.0.0.1:4001", address, 1))
	must(t, os.Symlink(program, filepath.Join(s.Dir, filepath.Base(program))))
	assertMatches(t, s.expect(0, "read").Stdout, `dock-1 +weight +12.5 kg +Good`)
}

func TestConformReportsEachCheckAndExitsByTheResult(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	program := filepath.Join(bin, "rollcall-output-file")
	result := s.expect(0, "conform", program, "--set", "path = 'out.jsonl'", "--stored", "cat *.jsonl || true")
	assertMatches(t, result.Stdout,
		`passed +replay`, `skipped +outage .*\n +it needs the peer's address`,
		`The output "file": 7 passed, 0 failed, 2 skipped`)
	result = s.expect(1, "conform", program, "--set", "path = 'other.csv'", "--invalid", "format = 'csv'", "--json")
	assertMatches(t, result.Stdout,
		`"check":"bad-settings"[^}]*"result":"failed","reason":"with format = 'csv': it reports no mistake"`)
	assertMatches(t, s.expect(2, "conform", program).Stderr, "the settings lack path")
}
