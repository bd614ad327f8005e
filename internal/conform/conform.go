// Package conform checks that a program keeps a plugin's side of the protocol.
// It plays the agent with a client of its own, since the agent's client repairs what
// this one must report. `rollcall conform` and package conformance present it.
//
// Start at [Suite.Run]. The checks for each kind of plugin are in the file that is named after it.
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

// defaultPatience is the default of [Plugin.Patience].
const defaultPatience = 15 * time.Second

// Skipped is the error of a check that lacks what it needs.
type Skipped string

func (s Skipped) Error() string { return string(s) }

// Unusable is a mistake in the [Plugin] that was given, and not in its program.
type Unusable struct{ error }

// Check is one rule.
type Check struct {
	Name string
	Rule string
	run  func(*checkRun) error
}

// Suite is the checks for one plugin.
type Suite struct {
	Description *wire.Description
	Checks      []Check

	plugin Plugin
	dir    string
}

// New starts the program to learn what it is. The caller must Close the suite.
func New(ctx context.Context, p Plugin) (*Suite, error) {
	if p.Patience == 0 {
		p.Patience = defaultPatience
	}
	path, err := filepath.Abs(p.Program)
	if err != nil {
		return nil, err
	}
	p.Program, err = exec.LookPath(path)
	if err != nil {
		return nil, Unusable{fmt.Errorf("there is no program to check: %w", errors.Unwrap(err))}
	}
	if p.Peer != "" && !strings.Contains(p.Settings, p.Peer) {
		return nil, Unusable{fmt.Errorf("the peer %s is nowhere in the settings; give it as it is spelled there", p.Peer)}
	}

	dir, err := os.MkdirTemp(wire.SocketRoot(), "rollcall-")
	if err != nil {
		return nil, err
	}
	s := &Suite{plugin: p, dir: dir}
	if err := s.Run(ctx, Check{run: s.describe}); err != nil {
		s.Close()
		return nil, err
	}
	s.Checks = append(commonChecks(), kindChecks(s.Description)...)
	return s, nil
}

// describe asks the plugin for its description, and checks that all the settings that the caller gave can be parsed.
func (s *Suite) describe(t *checkRun) error {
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
func (s *Suite) Run(ctx context.Context, c Check) error {
	t := &checkRun{Suite: s, Plugin: s.plugin}
	err := t.run(ctx, c)
	if _, skipped := errors.AsType[Skipped](err); err == nil || skipped {
		return err
	}
	if printed := t.printed.String(); printed != "" {
		return fmt.Errorf("%w\nThe plugin printed:\n%s", err, printed)
	}
	return err
}
