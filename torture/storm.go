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
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

// patience bounds each wait. It is long, since the storm judges no speed.
const patience = 2 * time.Minute

type result struct {
	*check.Report
	length, longestFreeze time.Duration
	kills                 int
	counts                map[string]int
	problems              []string // those that the records do not show
	trends                []trend
}

// storm deals faults from one goroutine. Those that last are ended by others.
type storm struct {
	options
	world
	ctx      context.Context
	random   *rand.Rand
	agent    *rig.Agent
	pipeline pipeline
	evidence check.Evidence
	began    time.Time
	lasting  sync.WaitGroup
	diary    *os.File

	mu sync.Mutex // guards counts, problems and longestFreeze
	result
}

func run(ctx context.Context, o options, dir string, progress io.Writer) (r *result, err error) {
	s := &storm{
		options:  o,
		ctx:      ctx,
		pipeline: pipeline{interval: 250 * time.Millisecond},
		result:   result{counts: map[string]int{}},
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil { // as /proc spells it
		return nil, err
	}
	if err := build(o, filepath.Join(dir, "bin")); err != nil {
		return nil, err
	}
	s.diary, err = os.Create(filepath.Join(dir, "storm.log"))
	if err != nil {
		return nil, err
	}
	defer s.diary.Close()
	defer s.close()
	defer s.lasting.Wait()
	if err := s.open(dir, o.seed); err != nil {
		return nil, err
	}
	if err := s.write(s.pipeline); err != nil {
		return nil, err
	}
	defer func() {
		if s.agent != nil {
			s.agent.Kill()
		}
	}()
	first := check.Window{Earliest: time.Now()}
	if err := s.start(); err != nil {
		return nil, err
	}
	s.began = time.Now()
	s.evidence.Terms = terms{}
	first.Latest = s.began
	terms(s.evidence.Terms).change(s.intervals(s.pipeline), first)

	watching, stopWatching := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	var samples []sample
	watchers.Go(func() { s.evidence.Seen = s.watch(watching) })
	if o.soak {
		watchers.Go(func() { samples = s.sample(watching) })
	}
	err = s.rage(progress)
	s.result.length = time.Since(s.began)
	stopWatching()
	watchers.Wait()
	if err == nil {
		err = s.settle()
	}
	if err == nil {
		err = s.gather()
	}
	if err != nil {
		return nil, err
	}
	if o.soak {
		s.judgeGrowth(samples)
	}
	s.Report = check.Judge(s.evidence)
	return &s.result, nil
}

// rage deals shuffled decks of faults. Each fault draws from a generator of its
// own, so a seed gives the same order whatever a fault finds.
func (s *storm) rage(progress io.Writer) error {
	dealer := rand.New(rand.NewPCG(s.seed, 0))
	told := time.Now()
	for round := 0; ; round++ {
		deck := s.deck(round)
		dealer.Shuffle(len(deck), func(i, j int) {
			deck[i], deck[j] = deck[j], deck[i]
		})
		for _, fault := range deck {
			if round > 0 && s.result.kills >= s.options.kills && time.Since(s.began) >= s.options.length {
				return nil
			}
			s.random = rand.New(rand.NewPCG(dealer.Uint64(), 0))
			time.Sleep(s.upTo(2 * s.pause))
			if err := errors.Join(s.ctx.Err(), s.running()); err != nil {
				return err
			}
			if err := fault(s); err != nil {
				return err
			}
			if time.Since(told) >= time.Minute {
				told = time.Now()
				fmt.Fprintf(progress, "%v: %d kills\n", time.Since(s.began).Round(time.Second), s.result.kills)
			}
		}
	}
}

func (s *storm) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

// note counts a fault, and writes down when it came.
func (s *storm) note(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
	fmt.Fprintln(s.diary, time.Now().UTC().Format("15:04:05.000"), what)
}

func (s *storm) problem(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.problems) < 20 {
		s.problems = append(s.problems, time.Now().UTC().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
	}
}

// until reports whether a condition came true in time.
func (s *storm) until(limit, step time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(step) {
		if time.Now().After(deadline) || s.ctx.Err() != nil {
			return false
		}
	}
	return true
}

func (s *storm) running() error {
	if _, alive := stat(s.agent.Process().Pid); !alive {
		log := s.site.Log()
		return fmt.Errorf("the agent ended by itself; its log ends:\n%s", log[max(0, len(log)-4096):])
	}
	return nil
}

// logs does something, and returns which of the texts the agent then logs.
func (s *storm) logs(do func() error, texts ...string) (string, error) {
	log, err := os.OpenFile(filepath.Join(s.site.Dir, "log"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	defer log.Close()
	if _, err := log.Seek(0, io.SeekEnd); err != nil {
		return "", err
	}
	if err := do(); err != nil {
		return "", err
	}
	var since strings.Builder
	found := -1
	s.until(patience, 5*time.Millisecond, func() bool {
		_, err = io.Copy(&since, log)
		found = slices.IndexFunc(texts, func(text string) bool { return strings.Contains(since.String(), text) })
		return found >= 0 || err != nil || s.running() != nil
	})
	if found < 0 {
		return "", errors.Join(fmt.Errorf("the agent did not log any of %q", texts), err, s.running())
	}
	return texts[found], nil
}

func (s *storm) launch() (err error) {
	agent, err := s.site.Start()
	if err == nil {
		s.agent = agent
	}
	return err
}

func (s *storm) start() error {
	_, err := s.logs(s.launch, "collecting")
	return err
}

// noOrphans is for when no agent runs.
func (s *storm) noOrphans() {
	if s.until(10*time.Second, 10*time.Millisecond, func() bool { return len(pluginsFrom(s.site.Bin)) == 0 }) {
		return
	}
	for _, p := range pluginsFrom(s.site.Bin) {
		s.problem("orphan: %s, process %d, outlived its agent", p.name, p.pid)
		p.signal(syscall.SIGKILL)
	}
}
