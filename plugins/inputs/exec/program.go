package exec

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/procgroup"
)

const (
	maxStdoutBytes = 1 << 20
	maxStderrBytes = 64 << 10 // The rest is read and dropped.
	// terminateGrace is how long a program that is asked to end has to clean up.
	terminateGrace = 500 * time.Millisecond

	cannotStart = "the program cannot be started: "
)

var errTooMuchOutput = sdk.Errorf(sdk.BadCommunicationError, "the program printed more than 1 MiB, and was ended")

type program struct {
	argv        []string
	env         []string
	dir         string
	ignoreError bool
	grace       time.Duration
}

// String leaves out the arguments, which may hold a password.
func (p *program) String() string {
	if len(p.argv) > 1 {
		return p.argv[0] + " …"
	}
	return p.argv[0]
}

// run runs the program and returns what it printed. It waits until the program has exited and its child
// processes have closed the output pipes.
func (p *program) run(ctx context.Context) ([]byte, error) {
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir = p.dir
	cmd.Env = append(cmd.Environ(), p.env...)
	procgroup.Lead(cmd)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, p.startError(err)
	}
	defer stdout.Close()
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, p.startError(err)
	}
	if err := cmd.Start(); err != nil {
		return nil, p.startError(err)
	}
	group := procgroup.Tether(cmd.Process)

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var printed, stderrText []byte
	var waitErr error
	done := make(chan struct{})
	go func() {
		defer close(done)
		var reading sync.WaitGroup
		reading.Go(func() { stderrText = readLimited(stderr, maxStderrBytes, func() {}) })
		printed = readLimited(stdout, maxStdoutBytes, func() { abort(errTooMuchOutput) })
		reading.Wait()
		waitErr = cmd.Wait()
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	cause := context.Cause(ctx)
	if cause == nil {
		group.Release()
	} else {
		p.terminate(group, done, stdout, stderr)
	}
	trace(ctx, "out", printed)
	trace(ctx, "err", stderrText)
	if cause != nil {
		return nil, cause
	}
	return printed, p.exitError(waitErr, stderrText)
}

// terminate asks the process group to end, and kills it after the grace period. It also closes the pipes,
// because a process that has left the group may still hold them open.
func (p *program) terminate(group *procgroup.Group, done <-chan struct{}, pipes ...io.Closer) {
	group.Terminate()
	select {
	case <-done:
	case <-time.After(p.grace):
	}
	group.Kill()
	for _, pipe := range pipes {
		pipe.Close()
	}
	<-done
}

// readLimited reads r to its end, and returns the first limit+1 bytes at most. It calls onOverflow as soon as
// there are more than limit bytes.
func readLimited(r io.Reader, limit int, onOverflow func()) []byte {
	start, _ := io.ReadAll(io.LimitReader(r, int64(limit)+1)) // A pipe fails only when terminate closes it.
	if len(start) > limit {
		onOverflow()
		_, _ = io.Copy(io.Discard, r)
	}
	return start
}

// exitError returns an error if the program failed. Even with ignore_error, an exit by a signal is a failure,
// because the signal can cut off a number in the middle of its digits.
func (p *program) exitError(waitErr error, stderrText []byte) error {
	status, _ := errors.AsType[*exec.ExitError](waitErr)
	if waitErr == nil || (p.ignoreError && status != nil && status.Exited()) {
		return nil
	}
	reason := fmt.Sprintf("%s ended with %v", p.argv[0], waitErr)
	// The last line is the one that says why, in a Python traceback and under `set -e`.
	stderrText = bytes.TrimSpace(stderrText)
	if len(stderrText) > 0 {
		lastLine := stderrText[bytes.LastIndexByte(stderrText, '\n')+1:]
		reason += ": " + strings.TrimSpace(string(lastLine))
	}
	return sdk.Errorf(sdk.BadDeviceFailure, "%s", reason)
}

func (p *program) startError(err error) error {
	for _, errno := range []error{syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE} {
		if errors.Is(err, errno) {
			return sdk.Errorf(sdk.BadResourceUnavailable, cannotStart+"%w", err)
		}
	}
	return sdk.Errorf(sdk.BadConfigurationError, cannotStart+"%s", cmp.Or(p.diagnose(), err.Error()))
}

// trace shows what the program printed, for `rollcall read --trace`.
func trace(ctx context.Context, stream string, text []byte) {
	w := sdk.Trace(ctx)
	if w == nil {
		return
	}
	for l := range bytes.Lines(text[:min(len(text), maxStderrBytes)]) {
		fmt.Fprintf(w, "%s  %s\n", stream, bytes.TrimRight(l, "\r\n"))
	}
}
