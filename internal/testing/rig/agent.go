package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Agent is a running `rollcall run`. It appends to the files stdout and log.
type Agent struct {
	site Site
	cmd  *exec.Cmd
}

// Start starts the agent.
func (s Site) Start() (*Agent, error) {
	stdout, err := s.openForAppend("stdout")
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	log, err := s.openForAppend("log")
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := s.Command("run")
	cmd.Stdout = stdout
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &Agent{site: s, cmd: cmd}, nil
}

func (s Site) openForAppend(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(s.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// Log returns what the agents in this folder have logged.
func (s Site) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.Dir, "log")) // none before the first start
	return string(text)
}

// Stop sends SIGTERM, and fails unless the agent exits with 0.
func (a *Agent) Stop() error {
	signalErr := a.cmd.Process.Signal(syscall.SIGTERM)
	waitErr := a.cmd.Wait()
	if err := errors.Join(signalErr, waitErr); err != nil {
		return fmt.Errorf("stopping the agent: %w\n%s", err, a.site.Log())
	}
	return nil
}

// Process returns the agent's process, to send it signals.
func (a *Agent) Process() *os.Process { return a.cmd.Process }

// Kill is kill -9. It does nothing to an agent that has ended.
func (a *Agent) Kill() {
	if err := a.cmd.Process.Kill(); err != nil {
		return
	}
	_ = a.cmd.Wait() // Its error only reports the signal.
}
