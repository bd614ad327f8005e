package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// handoverPatience is how long an output that is replaced or removed has to finish.
	handoverPatience = 2 * time.Second
	// stragglers is how long past its timeout a poll may take to reach the processors.
	stragglers = 5 * time.Second
)

// Reload reads the pipeline again and, if it is valid, changes over to it.
func (s *service) Reload(context.Context, struct{}, api.Tell) (result api.Reloaded, err error) {
	if s.offline {
		return result, api.ErrNotRunning
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	defer s.host.StopIdle()
	last := s.current()
	next, mistakes := s.load(last.Pipeline)
	if next.Config != nil {
		mistakes = append(mistakes, next.Config.CheckReload(last.Config)...)
	}
	result.Mistakes = mistakes
	if len(mistakes) > 0 {
		err = mistakes
	} else if err = s.store.Append(nil); err != nil {
		err = fmt.Errorf("the store cannot be written: %w", err)
	}
	if err != nil {
		s.abandon(next, last.Pipeline)
		s.reloadFailure.Store(new(err.Error()))
		s.log.Error("the reload changed nothing, and the running pipeline goes on", "mistakes", err)
		if len(mistakes) > 0 {
			err = nil
		}
		return result, err
	}
	next.warn(last.sources())
	next.slim()
	for _, w := range without(next.Warnings, last.Warnings) {
		s.log.Warn(w)
	}
	result = compare(last.Pipeline, next)
	for _, w := range changesOfPastBills(last.Pipeline, next) {
		s.log.Warn(w)
		result.Warnings = append(slices.Clone(result.Warnings), w)
	}
	if err = s.changeOver(last, next); err != nil {
		err = fmt.Errorf("the reload is incomplete; reload again: %w", err)
		s.reloadFailure.Store(new(err.Error()))
		s.log.Error(err.Error())
		return result, err
	}
	s.reloadFailure.Store(nil)
	s.log.Info("reloaded", "devices", result.Devices, "streams", result.Streams, "outputs", result.Outputs)
	return result, nil
}

// changesOfPastBills warns of the prices and virtual meters that a reload changes for time that has passed.
func changesOfPastBills(last, next *Pipeline) []string {
	zone := next.Config.Agent.Timezone
	now := time.Now()
	warnings := next.Config.Billing.RedefinitionWarnings(last.Config.Billing, last.sources(), tariff.DateOf(now.In(zone)))
	if w := next.Config.Billing.RepricingWarning(last.Config.Billing, last.sources(), zone, now); w != "" {
		warnings = append(warnings, w)
	}
	return warnings
}

// abandon gives up a pipeline that never ran.
func (s *service) abandon(next, last *Pipeline) {
	ids := map[devicePlugin][]int{}
	for _, d := range without(next.Devices, last.Devices) {
		ids[d.plugin] = append(ids[d.plugin], d.ID)
	}
	for plugin, own := range ids {
		plugin.Remove(own...)
	}
	next.closeParts(last)
	s.host.SetPluginConfig(last.Config.Agent.Plugins)
}

// changeOver starts with the outputs, so that a new one gets a new device's first reading.
func (s *service) changeOver(last *generation, next *Pipeline) error {
	g := &generation{Pipeline: next, deliveries: map[string]*delivery{}}
	ending := map[string]*delivery{}
	for name, d := range last.deliveries {
		if slices.Contains(next.outputs, d.Output.(*host.Output)) {
			g.deliveries[name] = d
		} else {
			ending[name] = d
		}
	}
	stopDeliveries(ending, handoverPatience)
	for _, o := range without(last.outputs, next.outputs) {
		o.Close()
	}
	failure := s.openDeliveries(g)
	var names []string
	for _, o := range next.Config.Outputs {
		names = append(names, o.Name)
	}
	failure = errors.Join(failure, s.store.Keep(names))
	g.startDeliveries()

	last.stopErrands()
	s.store.SetSite(next.Config.Agent.Site)
	s.alerts.SetSite(next.Config.Agent.Site)
	s.watch(next)
	failure = errors.Join(failure, s.changeRoll(last.Pipeline, next), s.store.SetLimits(next.limits()))
	s.startErrands(g)
	s.generation.Store(g)
	s.describeAccess(&api.Vitals{}) // writes the agent's own token, if the pipeline's has been removed
	s.streams <- next.wirings()
	return failure
}

func (s *service) changeRoll(last, next *Pipeline) error {
	added := without(next.Devices, last.Devices)
	removed := without(last.Devices, next.Devices)
	if s.share != nil {
		added, removed = s.share.narrow(next, added, removed)
		defer s.share.member.Wake()
	}
	var instant time.Time
	change := poll.Change{Before: func(at time.Time) {
		instant = at
		s.chain.Change(next.Steps, at)
	}}
	for _, d := range added {
		if d.Described.Lead > 0 {
			d.First = clock.Of(d.Source).Ceil(s.clock.Now().Add(d.Described.Lead))
		}
		change.Added = append(change.Added, d.Device)
	}
	for _, d := range removed {
		change.Removed = append(change.Removed, d.ID)
	}
	if n := next.Config.Agent.Concurrency; n != last.Config.Agent.Concurrency {
		change.Concurrency = &n
	}
	changed, err := s.poller.Change(s.ctx, change)
	if err != nil {
		return err
	}
	var farewells sync.WaitGroup
	for i, d := range removed {
		farewells.Go(func() {
			_ = changed.Drains[i](s.ctx, func(time.Duration) error {
				d.plugin.Remove(d.ID)
				return nil
			}) // fails only at a stop
		})
	}
	s.writers.Go(func() {
		farewells.Wait()
		s.settle(last, next, instant)
	})
	for i, d := range added {
		d.First = changed.First[i]
	}
	if s.share != nil {
		return s.share.enroll()
	} else if slices.Equal(last.sources(), next.sources()) {
		return nil
	}
	members := make([]ledger.Enrollment, len(next.Devices))
	for i, d := range next.Devices {
		members[i] = ledger.Enrollment{Source: d.Source, First: d.First}
	}
	return s.store.Reenroll(members, instant)
}

// settle gives up what only the last pipeline needed, once its polls have been checked.
func (s *service) settle(last, next *Pipeline, instant time.Time) {
	var longest time.Duration
	for _, d := range last.Devices {
		longest = max(longest, d.Timeout)
	}
	if !s.wait(s.ctx, s.clock.Now().Add(longest+stragglers)) {
		return
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	s.chain.EndChange(instant)
	gone := map[*sdk.Source]bool{}
	for _, source := range without(last.sources(), next.sources()) {
		gone[source] = true
	}
	s.chain.Forget(func(source *sdk.Source) bool { return gone[source] })
	last.closeParts(next)
	s.host.StopIdle()
}

func compare(last, next *Pipeline) api.Reloaded {
	streams := func(p *Pipeline) map[string]*stream.Input {
		byName := map[string]*stream.Input{}
		for _, s := range p.Streams {
			byName[s.Name] = s.Input
		}
		return byName
	}
	outputs := func(p *Pipeline) map[string]*host.Output {
		byName := map[string]*host.Output{}
		for i, o := range p.Config.Outputs {
			byName[o.Name] = p.outputs[i]
		}
		return byName
	}
	return api.Reloaded{
		Warnings: next.Warnings,
		Devices:  changes(last.byKey(), next.byKey()),
		Streams:  changes(streams(last), streams(next)),
		Outputs:  changes(outputs(last), outputs(next)),
	}
}

func changes[K comparable, V any](last, next map[K]*V) (c api.Changes) {
	for key, v := range next {
		switch last[key] {
		case v:
			c.Untouched++
		case nil:
			c.Added++
		default:
			c.Changed++
		}
	}
	c.Removed = len(last) - c.Untouched - c.Changed
	return c
}
