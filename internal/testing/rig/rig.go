// Package rig runs the built programs as a user would, for the end-to-end tests
// and the benchmarks. Start reading at [Site].
package rig

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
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

// WriteFiles puts several files in the folder. The keys are their names.
func (s Site) WriteFiles(files map[string]string) error {
	for name, text := range files {
		if err := s.Write(name, text); err != nil {
			return err
		}
	}
	return nil
}

// Command returns a rollcall command that runs in the folder.
func (s Site) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.Bin, "rollcall"), args...)
	cmd.Dir = s.Dir
	cmd.Env = append(os.Environ(), s.Env...)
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
	err := cmd.Run()
	if cmd.ProcessState == nil {
		return Result{Stderr: err.Error(), Status: -1}
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}
