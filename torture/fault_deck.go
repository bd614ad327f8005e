//go:build linux

package main

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

type fault func(*storm) error

// deck has each kind of fault. After the first round, some come several times.
func (s *storm) deck(round int) (deck []fault) {
	add := func(weight int, faults ...fault) {
		if round == 0 {
			weight = 1
		}
		deck = append(deck, slices.Repeat(faults, weight)...)
	}
	for _, name := range plugins {
		add(2, func(s *storm) error { return s.killPlugin(name) })
	}
	if !s.soak {
		add(4, (*storm).killAgent)
		add(1, (*storm).killStartingAgent, (*storm).killWritingAgent, (*storm).killReloadingAgent, (*storm).killReloadedAgent)
	}
	for _, db := range s.databases {
		add(1, func(s *storm) error { return s.stopDatabase(db) }, func(s *storm) error { return s.cut(db) })
		add(2, func(s *storm) error { return s.loseAnswers(db) })
	}
	for _, c := range changes {
		add(1, func(s *storm) error { return s.reload(c) })
	}
	add(1, (*storm).killWritingOutput, (*storm).freezePlugin, (*storm).leaveFrozen, (*storm).freezeAll, (*storm).reloadMistake)
	add(2, (*storm).failDevice, (*storm).failSensor)
	return deck
}

// victims are the agent's own plugins. The last part of a soak spares them, so that a leak in one has time to show.
func (s *storm) victims() []process {
	if s.soak && time.Since(s.began) > s.options.length*6/10 {
		return nil
	}
	return slices.DeleteFunc(pluginsFrom(s.site.Bin), func(p process) bool { return p.parent != s.agent.Process().Pid })
}

// after ends a fault, while others come.
func (s *storm) after(d time.Duration, end func()) {
	s.lasting.Go(func() {
		time.Sleep(d)
		end()
	})
}

func (s *storm) killPlugin(name string) error {
	for _, p := range s.victims() {
		if p.name == name {
			s.kill(p, name)
		}
	}
	return nil
}

func (s *storm) kill(p process, as string) {
	if p.signal(syscall.SIGKILL) {
		s.result.kills++
		s.note("kill -9 of " + as)
	}
}

// nextWrite returns as the file grows. That is between an output's commit and
// its cursor's, which a kill at a random time seldom hits.
func (s *storm) nextWrite() {
	size := func() int64 {
		if info, err := os.Stat(filepath.Join(s.site.Dir, "out.jsonl")); err == nil {
			return info.Size()
		}
		return 0
	}
	before := size()
	s.until(1500*time.Millisecond, 100*time.Microsecond, func() bool { return size() != before })
}

func (s *storm) killWritingOutput() error {
	for _, p := range s.victims() {
		if p.name == "output-file" {
			s.nextWrite()
			s.kill(p, "output-file, as the file grows")
		}
	}
	return nil
}

// crash kills the agent, and starts another after a while. Those in between are killed as they start.
func (s *storm) crash(when string, between int) error {
	down := check.Window{Earliest: time.Now()}
	for ; ; between, when = between-1, ", as it starts" {
		s.agent.Kill()
		s.result.kills++
		s.note("kill -9 of the agent" + when)
		s.noOrphans()
		if between == 0 {
			break
		}
		if err := s.launch(); err != nil {
			return err
		}
		time.Sleep(s.upTo(400 * time.Millisecond))
		if err := s.running(); err != nil {
			return err
		}
	}
	time.Sleep(s.upTo(time.Second))
	err := s.start()
	down.Latest = time.Now()
	s.evidence.Downtimes = append(s.evidence.Downtimes, down)
	return err
}

func (s *storm) killAgent() error         { return s.crash("", 0) }
func (s *storm) killStartingAgent() error { return s.crash("", 2) }

func (s *storm) killWritingAgent() error {
	s.nextWrite()
	return s.crash(", as the file grows", 0)
}

// freeze lasts up to a time that the agent takes for death.
func (s *storm) freeze(what string, all ...process) {
	s.note("freeze of " + what)
	for _, p := range all {
		p.signal(syscall.SIGSTOP)
	}
	s.after(s.upTo(4*time.Second), func() {
		for _, p := range all {
			p.signal(syscall.SIGCONT)
		}
	})
}

func (s *storm) freezePlugin() error {
	if all := s.victims(); len(all) > 0 {
		s.freeze("one plugin", all[s.random.IntN(len(all))])
	}
	return nil
}

func (s *storm) freezeAll() error {
	all := s.victims()
	agent, alive := stat(s.agent.Process().Pid)
	switch n := s.random.IntN(3); {
	case len(all) == 0 || !alive:
	case n == 0:
		s.freeze("every plugin", all...)
	case n == 1:
		s.freeze("the agent", agent)
	default:
		s.freeze("the agent and every plugin", append(all, agent)...)
	}
	return nil
}

func (s *storm) leaveFrozen() error {
	all := s.victims()
	if len(all) == 0 {
		return nil
	}
	p := all[s.random.IntN(len(all))]
	since := time.Now()
	s.note("freeze of one plugin, for good")
	s.lasting.Go(func() {
		// It is stopped again and again, since the end of another freeze would thaw it.
		if !s.until(patience/2, 50*time.Millisecond, func() bool { return !p.signal(syscall.SIGSTOP) }) {
			s.problem("%s, process %d, was frozen and never replaced", p.name, p.pid)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.longestFreeze = max(s.longestFreeze, time.Since(since))
	})
	return nil
}

func (s *storm) stopDatabase(db *database) error {
	if db.down.TryLock() {
		s.note("stop of " + db.name)
		db.server.Stop()
		s.after(s.upTo(5*time.Second), func() {
			defer db.down.Unlock()
			if err := db.server.Start(); err != nil {
				s.problem("starting %s again: %v", db.name, err)
			}
		})
	}
	return nil
}

func (s *storm) cut(db *database) error {
	s.note("cut of the connections to " + db.name)
	db.proxy.cut()
	return nil
}

// loseAnswers may lose several, since a client tries a write again by itself.
func (s *storm) loseAnswers(db *database) error {
	db.proxy.loseAnswers(1 + s.random.IntN(3))
	return nil
}

func (s *storm) failDevice() error {
	all := slices.Concat(s.plant.Devices(), s.logged, s.logged)
	f := []plant.Fault{plant.Silent(), plant.Exception(4), plant.Delay(700 * time.Millisecond)}[s.random.IntN(3)]
	return s.spoil("fault in a device", all[s.random.IntN(len(all))], f)
}

func (s *storm) failSensor() error {
	all := s.plant.Devices()
	return s.spoil("sensor out of range", all[s.random.IntN(len(all))], plant.OutOfRange())
}

func (s *storm) spoil(what string, d *plant.Device, f plant.Fault) error {
	s.note(what)
	err := d.Set(f)
	s.after(time.Second+s.upTo(3*time.Second), func() {
		if err := d.Clear(f); err != nil {
			s.problem("healing %s: %v", d.Name, err)
		}
	})
	return err
}
