// Package rig runs the built programs as a user would, for the end-to-end tests
// and the benchmarks.
package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"
)

// Site is a folder with a pipeline named rollcall.toml.
type Site struct {
	Bin, Dir string
	Env      []string // added to this process's
}

// Write puts a file in the folder.
func (s Site) Write(name, text string) error {
	return os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600)
}

// Command returns a rollcall command that runs in the folder.
func (s Site) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.Bin, "rollcall"), args...)
	cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), s.Env...)
	return cmd
}

// Result is what a command printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Do runs a command to its end. One that cannot start has the status -1.
func (s Site) Do(args ...string) Result {
	var stdout, stderr bytes.Buffer
	cmd := s.Command(args...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return Result{Stderr: err.Error(), Status: -1}
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Agent is a running `rollcall run`. It appends to the files stdout and log.
type Agent struct {
	site Site
	cmd  *exec.Cmd
}

// Start starts the agent.
func (s Site) Start() (*Agent, error) {
	a := &Agent{site: s, cmd: s.Command("run")}
	var files [2]*os.File
	for i, name := range []string{"stdout", "log"} {
		f, err := os.OpenFile(filepath.Join(s.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		files[i] = f
	}
	a.cmd.Stdout = files[0]
	a.cmd.Stderr = files[1]
	return a, a.cmd.Start()
}

// Log returns what the agents in this folder have logged.
func (s Site) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.Dir, "log")) // none before the first start
	return string(text)
}

// Stop sends SIGTERM, and fails unless the agent exits with 0.
func (a *Agent) Stop() error {
	if err := errors.Join(a.cmd.Process.Signal(syscall.SIGTERM), a.cmd.Wait()); err != nil {
		return fmt.Errorf("stopping the agent: %w\n%s", err, a.site.Log())
	}
	return nil
}

// Process returns the agent's process, to send it signals.
func (a *Agent) Process() *os.Process { return a.cmd.Process }

// Kill is kill -9. It does nothing to an agent that has ended.
func (a *Agent) Kill() {
	if a.cmd.Process.Kill() == nil {
		_ = a.cmd.Wait() // reports the signal
	}
}

// Line is a record as a JSON line, read without Rollcall's own code.
type Line struct {
	Kind, Site, Input, Device string
	ID                        string // of an event
	Slot, From, To            time.Time
	CollectedAt               time.Time `json:"collected_at"`
	DeviceTime                time.Time `json:"device_time"`
	Revision                  int
	Quality, Reason           string
	Flags                     []string
	Tags                      map[string]string
	Values                    map[string]any
	Problems                  map[string]Problem
}

// Problem is why a point is not Good.
type Problem struct {
	Quality, Reason string
	Value           any
}

// Lines reads JSON lines. It leaves out a last one that is still being written.
func Lines(text string) ([]Line, error) {
	var lines []Line
	for raw := range bytes.Lines([]byte(text)) {
		if !bytes.HasSuffix(raw, []byte("\n")) {
			break
		}
		var line Line
		if err := json.Unmarshal(raw, &line); err != nil {
			return nil, fmt.Errorf("%w: %s", err, raw)
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// File reads a file of JSON lines in the folder. One that is not there has none.
func (s Site) File(name string) ([]Line, error) {
	text, err := os.ReadFile(filepath.Join(s.Dir, name))
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	return Lines(string(text))
}

// Status is the part of `rollcall status --json` that is checked.
type Status struct {
	Running     bool
	PID         int
	Concurrency int
	Console     string
	Goroutines  int
	HeapBytes   int64 `json:"heap_bytes"`
	Devices     []struct {
		Device, Quality string
		Demoted         bool
		LastSlot        time.Time `json:"last_slot"`
	}
	Streams []struct {
		Run, Failure string
		Samples      int64
		Counters     map[string]int64
	}
	Plugins []struct {
		Kind, Type    string
		Running       bool
		PID, Restarts int
	}
	Outputs []struct {
		Name, Failure      string
		Delivered, Backlog int
		DeadLetters        int `json:"dead_letters"`
	}
	Fleet struct{ Members []struct{ Links int } }
}

// Status runs `rollcall status`.
func (s Site) Status(flags ...string) (status Status, err error) {
	result := s.Do(append([]string{"status", "--json"}, flags...)...)
	if err := json.Unmarshal([]byte(result.Stdout), &status); err != nil {
		return status, fmt.Errorf("status: %w: %s", err, result.Stderr)
	}
	return status, nil
}

// SignInLink returns the link that `rollcall status` prints for a running agent with no token.
func (s Site) SignInLink() (string, error) {
	result := s.Do("status")
	link := regexp.MustCompile(`http\S+#token=\S+`).FindString(result.Stdout)
	if link == "" {
		return "", fmt.Errorf("status prints no link to sign in with: %s%s", result.Stdout, result.Stderr)
	}
	return link, nil
}

// Run is an entry of `rollcall stream runs --json`.
type Run struct {
	Input, Run            string
	Samples, Flaws, Holes int64
	Lost                  int64 `json:"lost_samples"`
	BadFrames             int64 `json:"bad_frames"`
	KernelDrops           int64 `json:"kernel_drops"`
	Analyzed, Interrupted bool
	Complete              bool
	Doubts                []string
}

// Runs runs `rollcall stream runs`.
func (s Site) Runs() ([]Run, error) {
	var list struct{ Runs []Run }
	result := s.Do("stream", "runs", "--json")
	if err := json.Unmarshal([]byte(result.Stdout), &list); err != nil {
		return nil, fmt.Errorf("stream runs: %w: %s", err, result.Stderr)
	}
	return list.Runs, nil
}
