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
	maxOutput    = 1 << 20
	maxComplaint = 64 << 10 // of standard error; the rest is read and dropped
	// grace is how long a program that is asked to end has to clean up.
	grace = 500 * time.Millisecond

	cannotStart = "the program cannot be started: "
)

var errTooMuch = sdk.Errorf(sdk.BadCommunicationError, "the program printed more than 1 MiB, and was ended")

type program struct {
	argv, env   []string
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

// run returns what the program printed, once it has exited and nothing that it
// started can print more.
func (p *program) run(ctx context.Context) ([]byte, error) {
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir = p.dir
	cmd.Env = append(cmd.Environ(), p.env...)
	procgroup.Lead(cmd)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, p.notStarted(err)
	}
	defer stdout.Close()
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, p.notStarted(err)
	}
	group := procgroup.Tether(cmd.Process)

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var printed, complaint []byte
	var exit error
	done := make(chan struct{})
	go func() {
		defer close(done)
		var reading sync.WaitGroup
		reading.Go(func() { complaint = keep(stderr, maxComplaint, func() {}) })
		printed = keep(stdout, maxOutput, func() { abort(errTooMuch) })
		reading.Wait()
		exit = cmd.Wait()
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	cut := context.Cause(ctx)
	if cut == nil {
		group.Release()
	} else {
		p.end(group, done, stdout, stderr)
	}
	trace(ctx, "out", printed)
	trace(ctx, "err", complaint)
	if cut != nil {
		return nil, cut
	}
	return printed, p.judge(exit, complaint)
}

// end closes the pipes as well, which a process that has left the group may still hold.
func (p *program) end(group *procgroup.Group, done <-chan struct{}, pipes ...io.Closer) {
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

// keep reads to the end, returns the start, and calls over if there is more.
func keep(r io.Reader, limit int, over func()) []byte {
	start, _ := io.ReadAll(io.LimitReader(r, int64(limit)+1)) // a pipe fails only when end closes it
	if len(start) > limit {
		over()
		_, _ = io.Copy(io.Discard, r)
	}
	return start
}

// judge never ignores a signal, which can cut a number short.
func (p *program) judge(exit error, complaint []byte) error {
	status, _ := errors.AsType[*exec.ExitError](exit)
	if exit == nil || p.ignoreError && status != nil && status.Exited() {
		return nil
	}
	reason := fmt.Sprintf("%s ended with %v", p.argv[0], exit)
	// The last line is the one that says why, in a Python traceback and under `set -e`.
	complaint = bytes.TrimSpace(complaint)
	if len(complaint) > 0 {
		reason += ": " + strings.TrimSpace(string(complaint[bytes.LastIndexByte(complaint, '\n')+1:]))
	}
	return sdk.Errorf(sdk.BadDeviceFailure, "%s", reason)
}

func (p *program) notStarted(err error) error {
	for _, short := range []error{syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE} {
		if errors.Is(err, short) {
			return sdk.Errorf(sdk.BadResourceUnavailable, cannotStart+"%w", err)
		}
	}
	return sdk.Errorf(sdk.BadConfigurationError, cannotStart+"%s", cmp.Or(p.obstacle(), err.Error()))
}

func trace(ctx context.Context, stream string, text []byte) {
	if w := sdk.Trace(ctx); w != nil {
		for l := range bytes.Lines(text[:min(len(text), maxComplaint)]) {
			fmt.Fprintf(w, "%s  %s\n", stream, bytes.TrimRight(l, "\r\n"))
		}
	}
}
