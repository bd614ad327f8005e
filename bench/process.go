package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	firstPollTimeout = 2 * time.Minute
	stopTimeout      = 15 * time.Second
	outputTailBytes  = 2000
)

// process is a collector that has been started.
type process struct {
	cmd   *exec.Cmd
	began time.Time
	ended chan struct{}
	// output may be read once the process has ended. It is kept in memory,
	// since a file would count among the bytes that the collector writes.
	output bytes.Buffer
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, began: time.Now(), ended: make(chan struct{})}
	cmd.Stdout = &p.output
	cmd.Stderr = &p.output
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // cmd.ProcessState says how it ended.
		close(p.ended)
	}()
	return p, nil
}

// awaitPoll returns once the device has been polled. If the collector ends first, the error quotes its output.
func (p *process) awaitPoll(device *plant.Device) error {
	timeout := time.AfterFunc(firstPollTimeout, p.stop)
	defer timeout.Stop()

	for device.Counters().Requests == 0 {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-p.ended:
			tail := p.output.Bytes()[max(0, p.output.Len()-outputTailBytes):]
			return fmt.Errorf("it did not begin to poll (%v)\n%s", p.cmd.ProcessState, tail)
		}
	}
	return nil
}

// stop asks a collector to deliver what it holds, and kills one that takes too long.
func (p *process) stop() {
	// Signal and Kill fail only if the process has ended.
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	timeout := time.AfterFunc(stopTimeout, func() { _ = p.cmd.Process.Kill() })
	defer timeout.Stop()
	<-p.ended
}
