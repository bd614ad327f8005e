//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestAFrozenAgentIsAGapAndKeepsItsPlugins(t *testing.T) {
	t.Parallel()
	s, _ := newPlantSite(t, plant.Config{Transmitters: 3, Delay: 150 * time.Millisecond}, "200ms",
		toFile+"[[processors.range]]\nmax = 1000\n")
	agent := s.start()
	s.collect(time.Second)
	before := s.status().Plugins

	must(t, agent.Process().Signal(syscall.SIGSTOP))
	time.Sleep(time.Second) // These slots go unpolled.
	// The command waits for the agent for longer than a plugin may be silent.
	result := s.Do("gaps")
	must(t, agent.Process().Signal(syscall.SIGCONT))
	if result.Status != 1 || strings.Count(result.Stdout, "the agent does not answer") != 3 {
		t.Errorf("gaps on a frozen agent exits %d:\n%s%s", result.Status, result.Stdout, result.Stderr)
	}

	s.collect(time.Second)
	if after := s.status().Plugins; !slices.Equal(before, after) {
		t.Errorf("the plugins were %+v, and are %+v", before, after)
	}
	must(t, agent.Stop())

	requireAccounted(t, latestRevisions(t, s.outputRecords()), 3, 200*time.Millisecond)
}

// smallDisk mounts a file system of 16 MiB.
func smallDisk(t *testing.T) string {
	disk := t.TempDir()
	out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk).CombinedOutput()
	if err != nil {
		t.Skipf("cannot mount a small file system: %v %s", err, out)
	}
	t.Cleanup(func() { must(t, exec.Command("umount", "--lazy", disk).Run()) })
	return disk
}

// keepFull takes every byte that is or becomes free on a disk, until free is called.
func keepFull(t *testing.T, disk string) (free func()) {
	filler, err := os.Create(filepath.Join(disk, "filler"))
	must(t, err)
	stop := make(chan struct{})
	var filling sync.WaitGroup
	filling.Go(func() {
		chunk := make([]byte, 1<<20)
		for {
			_, _ = filler.Write(chunk) // It writes what fits, and fails for the rest.
			select {
			case <-stop:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})

	free = sync.OnceFunc(func() {
		close(stop)
		filling.Wait()
		must(t, filler.Close())
		must(t, os.Remove(filler.Name()))
	})
	t.Cleanup(free)
	return free
}

func TestADiskThatFillsSuddenlyIsToldAtOnceAndIsAGap(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var posted []string
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var e alertEvent
		if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		posted = append(posted, e.Fields.Name+" "+e.Fields.State)
	}))
	defer hook.Close()
	awaitPost := func(nameAndState string) {
		t.Helper()
		testserver.Eventually(t, "the message "+nameAndState, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return slices.Contains(posted, nameAndState)
		})
	}

	disk := smallDisk(t)
	s, _ := newPlantSite(t, plant.Config{Transmitters: 3}, "200ms", fmt.Sprintf(
		`[agent]
data_dir = %q
[alerting]
disk_free = '1MB'
[[outputs.webhook]]
url = %q
alerts = ['store_failing', 'disk_nearly_full']
`,
		filepath.Join(disk, "data"), hook.URL))
	agent := s.start()
	s.collect(time.Second)

	free := keepFull(t, disk)
	awaitPost("disk_nearly_full firing")
	awaitPost("store_failing firing")
	testserver.Eventually(t, "the gaps", func() bool {
		result := s.Do("gaps")
		return result.Status == 1 && strings.Count(result.Stdout, "the store cannot be written") == 3
	})

	free()
	awaitPost("store_failing resolved")
	awaitPost("disk_nearly_full resolved")
	must(t, agent.Stop())
	stored := slices.DeleteFunc(s.alerts(), func(alert string) bool {
		return !strings.HasPrefix(alert, "store_failing") && !strings.HasPrefix(alert, "disk_nearly_full")
	})

	mu.Lock()
	if !slices.Equal(posted, stored) {
		t.Errorf("the messages were %q, and the store has %q", posted, stored)
	}
	posted = nil
	mu.Unlock()

	// An alert that went out from memory is resolved though the agent ends before it is stored.
	agent = s.start()
	s.collect(0)
	free = keepFull(t, disk)
	awaitPost("store_failing firing")
	agent.Kill()
	free()

	agent = s.start()
	awaitPost("store_failing resolved")
	s.collect(0)
	must(t, agent.Stop())
	requireAccounted(t, s.jsonLines("query", "--outages"), 3, 200*time.Millisecond)
}
