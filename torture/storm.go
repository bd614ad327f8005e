//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

// storm injects faults from one goroutine. Those that last are ended by others, which timing owns.
type storm struct {
	options options
	world   *world
	agent   *agentRunner
	journal *journal
	timing  *timing
	began   time.Time

	pluginFaults   *pluginFaults
	crashFaults    *crashFaults
	reloadFaults   *reloadFaults
	deviceFaults   *deviceFaults
	databaseFaults []*databaseFaults
}

// run builds the programs in dir, runs a storm against them, and checks what they left behind.
func run(ctx context.Context, o options, dir string, progress io.Writer) (*result, error) {
	// Plugins are recognised by their paths in /proc, which have no symbolic links.
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	if err := build(o, filepath.Join(dir, "bin")); err != nil {
		return nil, err
	}

	log, err := os.Create(filepath.Join(dir, "storm.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	w := &world{}
	defer w.close()
	if err := w.open(dir, o.seed); err != nil {
		return nil, err
	}

	s := newStorm(o, w, newJournal(log))
	defer s.close()
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	observed, err := s.injectAndObserve(ctx, progress)
	if err != nil {
		return nil, err
	}
	return s.finish(ctx, observed)
}

func newStorm(o options, w *world, journal *journal) *storm {
	agent := &agentRunner{site: w.site, journal: journal}
	timing := &timing{}
	s := &storm{options: o, world: w, agent: agent, journal: journal, timing: timing}

	s.pluginFaults = &pluginFaults{agent: agent, journal: journal, timing: timing}
	s.deviceFaults = &deviceFaults{world: w, journal: journal, timing: timing}
	s.reloadFaults = &reloadFaults{world: w, agent: agent, journal: journal, timing: timing, terms: terms{}}
	s.crashFaults = &crashFaults{
		agent:   agent,
		journal: journal,
		timing:  timing,
		reloads: s.reloadFaults,
		devices: s.deviceFaults,
	}
	for _, db := range w.databases {
		s.databaseFaults = append(s.databaseFaults, &databaseFaults{db: db, journal: journal, timing: timing})
	}
	return s
}

// start starts the first agent.
func (s *storm) start(ctx context.Context) error {
	first := pipeline{interval: 250 * time.Millisecond}
	if err := s.world.writePipeline(first); err != nil {
		return err
	}

	launchedAt := time.Now()
	if err := s.agent.start(ctx); err != nil {
		return err
	}
	s.reloadFaults.recordApplied(first, launchedAt)

	s.began = time.Now()
	if s.options.soak {
		s.pluginFaults.spareFrom = s.began.Add(s.options.length * 6 / 10)
	}
	return nil
}

func (s *storm) close() {
	s.agent.kill()
	s.timing.lasting.Wait()
}

// observations are what was seen while the faults came.
type observations struct {
	length  time.Duration
	records []rig.Line
	samples []sample // only in a soak
}

func (s *storm) injectAndObserve(ctx context.Context, progress io.Writer) (observations, error) {
	var observed observations
	var watchers sync.WaitGroup
	watchCtx, stopWatching := context.WithCancel(ctx)
	watchers.Go(func() { observed.records = watchStore(watchCtx, s.world.site, s.journal) })
	if s.options.soak {
		sampler := &sampler{site: s.world.site, agentPID: s.agent.pid(), began: s.began}
		watchers.Go(func() { observed.samples = sampler.run(watchCtx, s.options.length) })
	}

	err := s.injectFaults(ctx, progress)
	observed.length = time.Since(s.began)
	stopWatching()
	watchers.Wait()
	return observed, err
}

// injectFaults goes through shuffled decks of faults. Each fault draws from a generator
// of its own, so a seed gives the same order whatever a fault finds.
func (s *storm) injectFaults(ctx context.Context, progress io.Writer) error {
	random := rand.New(rand.NewPCG(s.options.seed, 0))
	lastProgress := time.Now()
	for round := 0; ; round++ {
		deck := s.deck(round)
		random.Shuffle(len(deck), reflect.Swapper(deck))

		for _, inject := range deck {
			if round > 0 && s.isLongEnough() {
				return nil
			}

			s.timing.random = rand.New(rand.NewPCG(random.Uint64(), 0))
			time.Sleep(s.timing.upTo(2 * s.options.pause))
			if err := s.checkCanContinue(ctx); err != nil {
				return err
			}
			if err := inject(ctx); err != nil {
				return err
			}

			if time.Since(lastProgress) >= time.Minute {
				lastProgress = time.Now()
				fmt.Fprintf(progress, "%v: %d kills\n", time.Since(s.began).Round(time.Second), s.journal.snapshot().kills)
			}
		}
	}
}

func (s *storm) isLongEnough() bool {
	return s.journal.snapshot().kills >= s.options.kills && time.Since(s.began) >= s.options.length
}

// checkCanContinue returns an error if the storm was interrupted, or the agent has ended by itself.
func (s *storm) checkCanContinue(ctx context.Context) error {
	return errors.Join(ctx.Err(), s.agent.checkRunning())
}

// finish lets the agent recover, stops it, and applies every rule to what it left behind.
func (s *storm) finish(ctx context.Context, observed observations) (*result, error) {
	s.endFaults(ctx)
	calm := time.Now()
	if err := s.recoverAndStop(ctx, calm); err != nil {
		return nil, err
	}

	evidence, err := readEvidence(ctx, s.world)
	if err != nil {
		return nil, err
	}
	evidence.Terms = s.reloadFaults.terms
	evidence.Downtimes = s.crashFaults.downtimes
	evidence.Calm = calm
	evidence.Seen = observed.records

	r := &result{Report: check.Verify(evidence), length: observed.length}
	if s.options.soak {
		r.trends = trends(observed.samples, observed.length)
		checkGrowth(r.trends, s.journal)
	}
	r.totals = s.journal.snapshot()
	return r, nil
}
