// Package conform checks that a program keeps a plugin's side of the protocol.
// It plays the agent with a client of its own, since the agent's repairs what
// this one must report. `rollcall conform` and package conformance present it.
package conform

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Plugin is documented in package conformance.
type Plugin struct {
	Program  string
	Settings string
	Invalid  []string
	Peer     string
	Silent   string
	Stored   func() (string, error)
	Channels []string
	Patience time.Duration
}

// Skipped is the error of a check that lacks what it needs.
type Skipped string

func (s Skipped) Error() string { return string(s) }

// Unusable is a mistake in the [Plugin] that was given, and not in its program.
type Unusable struct{ error }

// Check is one rule.
type Check struct {
	Name, Rule string
	run        func(*trial) error
}

// Suite is the checks for one plugin.
type Suite struct {
	Description *wire.Description
	Checks      []Check

	plugin Plugin
	dir    string
}

// New starts the program to learn what it is. The caller must Close the suite.
func New(ctx context.Context, p Plugin) (_ *Suite, err error) {
	if p.Patience == 0 {
		p.Patience = 15 * time.Second
	}
	p.Program, err = filepath.Abs(p.Program)
	if err != nil {
		return nil, err
	}
	p.Program, err = exec.LookPath(p.Program)
	if err != nil {
		return nil, Unusable{fmt.Errorf("there is no program to check: %w", errors.Unwrap(err))}
	}
	if p.Peer != "" && !strings.Contains(p.Settings, p.Peer) {
		return nil, Unusable{fmt.Errorf("the peer %s is nowhere in the settings; give it as it is spelled there", p.Peer)}
	}
	s := &Suite{plugin: p}
	s.dir, err = os.MkdirTemp(wire.SocketRoot(), "rollcall-")
	if err != nil {
		return nil, err
	}
	err = s.Run(ctx, Check{run: func(t *trial) error {
		s.Description = t.start().description
		t.settings(t.Silent)
		for _, text := range t.Invalid {
			t.settings(text)
		}
		settings := t.settings()
		for _, described := range s.Description.Settings {
			if described.Required && settings[described.Name] == nil {
				return Unusable{fmt.Errorf("the settings lack %s (%s)", described.Name, described.Help)}
			}
		}
		return nil
	}})
	if err != nil {
		s.Close()
		return nil, err
	}
	s.Checks = append(commonChecks(), kindChecks(s.Description)...)
	return s, nil
}

func kindChecks(d *wire.Description) []Check {
	switch {
	case d.Kind == wire.KindInput && d.Stream:
		return streamChecks()
	case d.Kind == wire.KindInput:
		return inputChecks()
	case d.Kind == wire.KindProcessor && d.Stream:
		return analyzerChecks()
	case d.Kind == wire.KindProcessor:
		return processorChecks()
	case d.Kind == wire.KindOutput:
		return outputChecks()
	}
	return nil
}

// Close removes the suite's files.
func (s *Suite) Close() { os.RemoveAll(s.dir) }

// Run runs one check, in processes of its own. Its error is [Skipped] or a failure.
func (s *Suite) Run(ctx context.Context, c Check) (err error) {
	t := &trial{Suite: s, Plugin: s.plugin}
	var cancel context.CancelFunc
	t.ctx, cancel = context.WithCancel(ctx)
	defer func() {
		switch p := recover().(type) {
		case nil:
		case abort:
			err = p.error
		default:
			panic(p)
		}
		cancel()
		for _, end := range t.ends {
			end()
		}
		if _, skipped := errors.AsType[Skipped](err); err != nil && !skipped && t.printed.String() != "" {
			err = fmt.Errorf("%w\nThe plugin printed:\n%s", err, t.printed.String())
		}
	}()
	if t.Peer != "" {
		t.relay = t.newRelay(t.Peer)
	}
	return c.run(t)
}

// trial is one run of a check. A step that the check builds on ends it by
// [trial.must], as in a Go test, so only the check's own goroutine takes such steps.
type trial struct {
	*Suite
	Plugin
	ctx     context.Context
	relay   *relay // nil without a peer
	printed excerpt
	ends    []func()
}

type abort struct{ error }

func (*trial) must(doing string, err error) {
	if err != nil {
		panic(abort{fmt.Errorf("%s: %w", doing, err)})
	}
}

const noPeer = Skipped("it needs the peer's address")

// eventually tries until it succeeds, and returns the last error when patience ends.
func (t *trial) eventually(try func() error) error {
	for deadline := time.Now().Add(t.Patience); ; time.Sleep(50 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) || t.ctx.Err() != nil {
			return err
		}
	}
}

// within fails only if each of several tries is slow, since one may meet a busy machine.
func within(limit time.Duration, try func()) error {
	var took time.Duration
	for range 4 {
		start := time.Now()
		try()
		took = time.Since(start)
		if took <= limit {
			return nil
		}
	}
	return fmt.Errorf("it took %v, and the limit is %v", took.Round(time.Millisecond), limit)
}
