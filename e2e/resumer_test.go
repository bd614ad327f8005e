package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// forgetfulOutput is a Resumer that refuses one device's readings, and loses its answer
// to every batch that it has stored: in turn by failing, and by exiting.
const forgetfulOutput = `package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type output struct {
	markFile string
	failed   bool
}

func (o *output) Open(_ context.Context, env sdk.OutputEnv) error {
	o.markFile = filepath.Join(env.StateDir, "mark")
	return nil
}

func (o *output) LastMark() string {
	mark, _ := os.ReadFile(o.markFile)
	return string(mark)
}

func (o *output) Write(_ context.Context, b *sdk.Batch) error {
	for i, record := range b.Records {
		if r, ok := record.(*sdk.Reading); ok && r.Source.Device == "th-002" {
			b.Refuse(i, "no table for th-002")
		}
	}
	if err := os.WriteFile(o.markFile, []byte(b.Mark), 0o600); err != nil {
		return err
	}
	if o.failed {
		os.Exit(1)
	}
	o.failed = true
	return errors.New("the answer was lost")
}

func (o *output) Close() error { return nil }

func main() { sdk.ServeOutput[output]("forgetful", sdk.Kinds(sdk.KindReading)) }
`

func TestWhatAResumerRefusesIsADeadLetterThoughItsAnswerIsLost(t *testing.T) {
	t.Parallel()
	plugin := newPluginModule(t, "output", "forgetful")
	must(t, plugin.Write("main.go", forgetfulOutput))
	plugin.goCommand(append([]string{"build"}, buildFlags...)...)
	pipeline := fmt.Sprintf("[agent]\nplugin_dirs = [%q]\n[[outputs.forgetful]]\n", plugin.Dir)
	s, _ := newPlantSite(t, plant.Config{Transmitters: 2}, "200ms", pipeline)

	agent := s.start()
	testserver.Eventually(t, "two crashes", func() bool {
		for _, p := range s.status().Plugins {
			if p.Restarts >= 2 {
				return true
			}
		}
		return false
	})

	must(t, agent.Stop())

	// The output has been past every reading that is not in its backlog.
	o := s.status().Outputs[0]
	passed := s.jsonLines("query", "--outages")
	if o.DeadLetters == 0 || o.Delivered+o.DeadLetters+o.Backlog > len(passed) {
		t.Fatalf("of %d records, the output has %+v", len(passed), o)
	}

	// The two devices share their slots, and a batch can end between them.
	if difference := o.Delivered - o.DeadLetters; difference > o.Backlog+1 {
		t.Errorf("half of the readings were refused, and the output has %+v", o)
	}
	letters := s.Do("dead-letters", "--json").Stdout
	if strings.Contains(letters, "th-001") || !strings.Contains(letters, "no table for th-002") {
		t.Errorf("the dead letters are:\n%s", letters)
	}
}
