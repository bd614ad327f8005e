//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// logTailBytes is how much of the agent's log an error quotes.
const logTailBytes = 4096

// agentRunner starts, signals and watches the agent under test.
type agentRunner struct {
	site    rig.Site
	journal *journal
	// current is the agent that was started last. It may have ended.
	current *rig.Agent
}

func (a *agentRunner) pid() int { return a.current.Process().Pid }

// launch starts an agent, and does not wait for it.
func (a *agentRunner) launch() error {
	agent, err := a.site.Start()
	if err != nil {
		return err
	}
	a.current = agent
	return nil
}

// start starts an agent, and waits until it collects.
func (a *agentRunner) start(ctx context.Context) error {
	_, err := a.awaitLog(ctx, a.launch, "collecting")
	return err
}

func (a *agentRunner) stop() error { return a.current.Stop() }

func (a *agentRunner) kill() {
	if a.current != nil {
		a.current.Kill()
	}
}

func (a *agentRunner) signalReload() error { return a.current.Process().Signal(syscall.SIGHUP) }

// checkRunning returns an error if the agent has ended.
func (a *agentRunner) checkRunning() error {
	if _, alive := findProcess(a.pid()); alive {
		return nil
	}
	log := a.site.Log()
	return fmt.Errorf("the agent ended by itself; its log ends:\n%s", log[max(0, len(log)-logTailBytes):])
}

// awaitLog runs an action, and returns which of the texts the agent then logs.
func (a *agentRunner) awaitLog(ctx context.Context, action func() error, texts ...string) (string, error) {
	log, err := os.OpenFile(filepath.Join(a.site.Dir, "log"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	defer log.Close()
	if _, err := log.Seek(0, io.SeekEnd); err != nil {
		return "", err
	}

	if err := action(); err != nil {
		return "", err
	}

	var logged strings.Builder
	var readErr error
	found := -1
	waitUntil(ctx, waitTimeout, 5*time.Millisecond, func() bool {
		_, readErr = io.Copy(&logged, log)
		found = slices.IndexFunc(texts, func(text string) bool { return strings.Contains(logged.String(), text) })
		return found >= 0 || readErr != nil || a.checkRunning() != nil
	})
	if found < 0 {
		return "", errors.Join(fmt.Errorf("the agent did not log any of %q", texts), readErr, a.checkRunning())
	}
	return texts[found], nil
}

// awaitFileWrite returns as the output's file grows. That moment lies between the
// output's commit and its cursor's, which a kill at a random time seldom hits.
func (a *agentRunner) awaitFileWrite(ctx context.Context) {
	path := filepath.Join(a.site.Dir, outputFile)
	before := fileSize(path)
	waitUntil(ctx, 1500*time.Millisecond, 100*time.Microsecond, func() bool { return fileSize(path) != before })
}

// fileSize returns 0 for a file that does not exist yet.
func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// checkNoOrphans reports and kills the plugins that outlive the agent. No agent may be running.
func (a *agentRunner) checkNoOrphans(ctx context.Context) {
	allEnded := waitUntil(ctx, 10*time.Second, 10*time.Millisecond, func() bool { return len(pluginsFrom(a.site.Bin)) == 0 })
	if allEnded {
		return
	}
	for _, plugin := range pluginsFrom(a.site.Bin) {
		a.journal.addProblem("orphan: %s, process %d, outlived its agent", plugin.name, plugin.pid)
		plugin.signal(syscall.SIGKILL)
	}
}
