package testserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// daemon is a server's process, which can be stopped and started again.
type daemon struct {
	process *os.Process
	exited  chan struct{}
}

// start runs cmd with its output in logFile, and waits until answers reports true.
func (d *daemon) start(cmd *exec.Cmd, logFile string, answers func() bool) error {
	if d.process != nil {
		return nil
	}
	log, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	d.process = cmd.Process
	d.exited = exited
	go func() {
		_ = cmd.Wait() // it is always killed, or its log says why it left
		close(exited)
	}()
	if err := d.await(answers); err != nil {
		d.stop(os.Kill)
		text, _ := os.ReadFile(logFile)
		return fmt.Errorf("%s %w; its log ends:\n%s", filepath.Base(cmd.Path), err, text[max(0, len(text)-4096):])
	}
	return nil
}

func (d *daemon) await(answers func() bool) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if answers() {
			return nil
		}
		select {
		case <-d.exited:
			return errors.New("exited")
		case <-time.After(25 * time.Millisecond):
		}
	}
	return errors.New("gave no answer in a minute")
}

// stop sends a signal that ends the process, and waits until it is gone.
func (d *daemon) stop(signal os.Signal) {
	if d.process != nil {
		_ = d.process.Signal(signal) // fails only if it has exited already
		<-d.exited
		d.process = nil
	}
}
