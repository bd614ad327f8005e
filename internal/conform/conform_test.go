package conform

import (
	"bufio"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

func TestMain(m *testing.M) {
	if kind, name, ok := strings.Cut(filepath.Base(os.Args[0]), "+"); ok {
		fault = name
		plugins[kind]()
		return
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	m.Run()
}

// testPlugin returns one of the plugins, with a peer that keeps each distinct line and answers it.
func testPlugin(t *testing.T, kind, fault string) Plugin {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := Plugin{Program: filepath.Join(t.TempDir(), kind+"+"+fault)}
	if err := os.Symlink(self, p.Program); err != nil {
		t.Fatal("linking the program", err)
	}
	if kind != "input" && kind != "output" && kind != "bare" {
		return p
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var serving sync.WaitGroup
	lines := map[string]bool{}
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				if line, err := bufio.NewReader(conn).ReadString('\n'); err == nil {
					mu.Lock()
					lines[line] = true
					mu.Unlock()
					fmt.Fprintln(conn, "ok")
				}
			})
		}
	})
	p.Peer = listener.Addr().String()
	p.Settings = fmt.Sprintf("address = %q", p.Peer)
	p.Stored = func() (string, error) {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(slices.Sorted(maps.Keys(lines)), ""), nil
	}
	if kind == "input" {
		p.Invalid = []string{`address = "no port"`}
	}
	return p
}

// runConcurrently runs subtests at once, since they mostly wait.
func runConcurrently(t *testing.T, names []string, test func(t *testing.T, i int)) {
	t.Parallel()
	var running sync.WaitGroup
	turns := make(chan struct{}, 8)
	for i, name := range names {
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			t.Run(name, func(t *testing.T) { test(t, i) })
		})
	}
	running.Wait()
}

func TestSoundPluginsPassEveryCheck(t *testing.T) {
	kinds := []string{"input", "processor", "output", "stream", "analyzer"}
	runConcurrently(t, kinds, func(t *testing.T, i int) {
		suite, err := New(t.Context(), testPlugin(t, kinds[i], ""))
		if err != nil {
			t.Fatal(err)
		}
		defer suite.Close()
		for _, check := range suite.Checks {
			if err := suite.Run(t.Context(), check); err != nil {
				t.Errorf("%s: %v", check.Name, err)
			}
		}
	})
}

func TestEachCheckFailsAPluginThatBreaksItsRule(t *testing.T) {
	cases := []struct{ kind, fault, check, want string }{
		{"input", "ignores-context", "cancel", wire.LinkHeld},
		{"input", "never-reconnects", "outage", "when the device was back"},
		{"input", "global-lock", "neighbour", "while another device was silent"},
		{"input", "closes-all", "reload", "after its predecessor was removed"},
		{"output", "ignores-context", "cancel", "after the write was cancelled"},
		{"stream", "ignores-context", "cancel", "after Halt"},
		{"bare", "no-beats", "lifeline", "the first beat"},
		{"bare", "outlives", "lifeline", "still runs"},
		{"bare", "own-timeout", "deadline", "the limit is 700ms"},
		{"bare", "answers-twice", "poll", "owed no answer"},
		{"bare", "no-help", "description", "address has no help"},
		{"input", "connects-early", "settings", "connected to its peer"},
		{"input", "panics-on-zero", "bad-settings", "with divisor = 0: the plugin panicked"},
		{"input", "exits-on-zero", "bad-settings", "with divisor = 0: the plugin died"},
		{"input", "takes-anything", "bad-settings", "reports no mistake"},
		{"input", "blames-nothing", "bad-settings", `blames "host"`},
		{"input", "wrong-type", "poll", `"tare" is of type int`},
		{"input", "meters-one-point", "poll", "1 entries for 2 points"},
		{"input", "unknown-ratio", "poll", `must be "ct", "pt" or "ct_pt"`},
		{"bare", "rolls-over", "poll", "rollover: is only for a counter"},
		{"input", "forgets-point", "poll", "neither a value nor a problem"},
		{"input", "stale-value", "outage", "cannot have come from the device"},
		{"input", "shifting-points", "restart", "and is now"},
		{"input", "past-limit", "history", "its limit was 10"},
		{"processor", "assumes-int", "verdicts", "panicked"},
		{"processor", "slow", "deadline", "the limit is 600ms"},
		{"processor", "learns-from-past", "replay", "jumped"},
		{"processor", "shared-memory", "neighbour", "jumped"},
		{"processor", "by-chance", "restart", "became"},
		{"bare-processor", "counts-only-values", "forms", "became"},
		{"bare-processor", "judges-no-value", "forms", "which has no value"},
		{"output", "drops", "write", "nothing more is stored"},
		{"output", "assumes-readings", "write", "interface conversion"},
		{"output", "doubles", "replay", "what is stored has changed"},
		{"output", "buffers", "restart", "after kill -9"},
		{"output", "swallows-errors", "outage", "which is then lost"},
		{"output", "refuses-when-down", "outage", "refused a record for good"},
		{"stream", "early-hole", "cancel", "outside a run"},
		{"stream", "keeps-port", "reload", "already in use"},
		{"stream", "shifting-shape", "restart", "the shape was"},
		{"analyzer", "one-key", "findings", "the key of another"},
		{"analyzer", "counts-on", "replay", "became"},
		{"analyzer", "by-chance", "restart", "became"},
	}
	var names []string
	for _, c := range cases {
		names = append(names, c.kind+"+"+c.fault)
	}
	runConcurrently(t, names, func(t *testing.T, i int) {
		c := cases[i]
		p := testPlugin(t, c.kind, c.fault)
		p.Patience = 8 * time.Second
		suite, err := New(t.Context(), p)
		if err != nil {
			t.Fatal(err)
		}
		defer suite.Close()
		check := suite.Checks[slices.IndexFunc(suite.Checks, func(check Check) bool { return check.Name == c.check })]
		if err := suite.Run(t.Context(), check); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v, want %q", c.check, err, c.want)
		}
	})
}

func TestWhatCannotBeCheckedIsSaidAtOnce(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*Plugin){
		"there is no program":         func(p *Plugin) { p.Program += "-missing" },
		"did not answer as a plugin":  func(p *Plugin) { p.Program = testPlugin(t, "bare", "chatters").Program },
		"nowhere in the settings":     func(p *Plugin) { p.Peer = "127.0.0.1:1" },
		`did you mean "divisor"`:      func(p *Plugin) { p.Settings += "\ndivsor = 2" },
		"divisor: it must be of type": func(p *Plugin) { p.Invalid = []string{"divisor = [1]"} },
		"lack address (host:port)": func(p *Plugin) {
			p.Settings = ""
			p.Peer = ""
		},
		"reading the settings: toml: l": func(p *Plugin) { p.Settings += "\n=" },
	} {
		p := testPlugin(t, "input", "")
		change(&p)
		if _, err := New(t.Context(), p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
