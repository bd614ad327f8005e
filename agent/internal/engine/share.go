package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/commit"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// share is the part of the pipeline that this agent polls as a fleet's member,
// and the member's [fleet.Host]. Every device is configured in its plugin, and
// only those of its own links are on the roll.
type share struct {
	*service
	member  *fleet.Member
	pipe    *commit.Queue[sdk.Record]
	looking chan struct{} // has a place for each member whose question it is answering

	// These are guarded by service.changing.
	links map[string][]*Device
	// linksByName has the links that alerts know by another name.
	linksByName map[string]string
	// lingering are the links that it has released. They stay on the roll until
	// another member has them, so that a fleet that has stopped shows as stopped.
	lingering map[string]bool
	// owed is since when a device has had no record, for a link that has no claim to say so.
	owed map[ledger.Key]time.Time

	mu     sync.RWMutex // polled and chart are written with service.changing as well
	polled map[string]bool
	chart  *fleet.Chart
	// doubts are the slots that it slept through, in which another member may have had the link.
	doubts map[*sdk.Source]doubt
	// downtime is what it owed on each link that it has resumed without etcd. It is only shown, never stored.
	downtime map[string][]*sdk.Outage
}

const mostLooking = 3

type doubt struct {
	*sdk.Outage
	noted time.Time
}

// linkOf names a device's link for the fleet.
func linkOf(d *Device) string { return cmp.Or(d.Link, devicePath(d)) }

// newShare begins the store with nobody on the roll. Whether the time since the
// last run is downtime, or was another member's, only etcd can tell.
func newShare(s *service, pipe *commit.Queue[sdk.Record]) (*share, error) {
	h := &share{
		service:   s,
		pipe:      pipe,
		lingering: map[string]bool{},
		owed:      map[ledger.Key]time.Time{},
		polled:    map[string]bool{},
		doubts:    map[*sdk.Source]doubt{},
		downtime:  map[string][]*sdk.Outage{},
		looking:   make(chan struct{}, mostLooking),
	}
	h.survey(s.First, s.clock.Now())
	err := s.store.Ledger(func(l *ledger.Ledger) error {
		roll, err := l.Roll(s.clock.Now())
		for _, state := range roll {
			h.owed[state.Key] = state.Due
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	c := h.First.Config
	o := fleet.Options{
		Fleet:   c.Fleet,
		Site:    c.Agent.Site,
		DataDir: c.Agent.DataDir,
		Contact: h.contact(s.advertised()),
		Host:    h,
		Now:     h.clock.Now,
		Log:     h.log,
	}
	for _, d := range h.First.Devices {
		if _, polled := h.owed[ledger.KeyOf(d.Source)]; polled {
			o.Held = append(o.Held, linkOf(d))
		}
	}
	h.member = fleet.New(o)
	s.alerts.Sign(c.Fleet.Member)
	s.peers = &fleet.Client{Sight: h.member, Token: func() string { return s.current().Config.Agent.Access.Token }}
	err = s.store.Begin(nil)
	return h, err
}

// join makes the agent a member until the function that it returns is called.
func (h *share) join() (leave func()) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { h.member.Run(ctx) })
	running.Go(func() { h.followCorrections(ctx) })
	return func() {
		stop()
		running.Wait()
	}
}

// survey makes a pipeline the one that is shared.
func (h *share) survey(p *Pipeline, now time.Time) {
	chart := &fleet.Chart{Inputs: p.digest, Since: now, Links: map[string]*fleet.Link{}}
	h.links = map[string][]*Device{}
	h.linksByName = p.linksByName()
	for _, d := range p.Devices {
		chart.Add(linkOf(d), d.Source.Input, d.Source.Device)
		h.links[linkOf(d)] = append(h.links[linkOf(d)], d)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.chart = chart
	maps.DeleteFunc(h.polled, func(link string, _ bool) bool { return h.links[link] == nil })
	maps.DeleteFunc(h.lingering, func(link string, _ bool) bool { return h.links[link] == nil })
	maps.DeleteFunc(h.downtime, func(link string, _ []*sdk.Outage) bool { return h.links[link] == nil })
}

// inputsDigest covers all that shapes a polled value, in any order. Streams are each member's own.
func (p *Pipeline) inputsDigest() string {
	var sums []string
	for _, in := range p.Config.Inputs {
		shared := digest(in.Type, in.Name, in.Interval, in.Offset, in.Timeout, in.Refresh, in.DemoteAfter, p.Config.PortableFingerprint(in.Settings))
		for _, d := range in.Devices {
			sums = append(sums, digest(shared, d.Name, d.Tags, p.Config.PortableFingerprint(d.Settings))+d.MeterFingerprint())
		}
	}
	slices.Sort(sums)
	sum := sha256.Sum256(fmt.Append(nil, sums))
	return hex.EncodeToString(sum[:6])
}

// narrow keeps of a reload's changes those on its own links. A device whose
// address is new stays with the member, which then claims the link.
func (h *share) narrow(next *Pipeline, added, removed []*Device) (_, _ []*Device) {
	now := h.clock.Now()
	moved := map[ledger.Key]bool{}
	removed = slices.DeleteFunc(removed, func(d *Device) bool {
		key := ledger.KeyOf(d.Source)
		moved[key] = h.polled[linkOf(d)]
		if !moved[key] {
			d.plugin.Remove(d.ID)
		}
		return !moved[key]
	})
	h.mu.Lock()
	for _, d := range added {
		if key := ledger.KeyOf(d.Source); h.links[linkOf(d)] == nil && moved[key] {
			h.polled[linkOf(d)] = true
		} else if h.links[linkOf(d)] == nil {
			h.owed[key] = now
		}
	}
	h.mu.Unlock()
	h.survey(next, now)
	return slices.DeleteFunc(added, func(d *Device) bool { return !h.polled[linkOf(d)] }), removed
}

// enroll tells the store who is on the roll. If the disk refuses, the next segment has it.
func (h *share) enroll() error {
	var members []ledger.Enrollment
	for _, link := range slices.Sorted(maps.Keys(h.links)) {
		for _, d := range h.links[link] {
			if h.polled[link] || h.lingering[link] {
				members = append(members, ledger.Enrollment{Source: d.Source, First: d.First})
			}
		}
	}
	return h.store.Enroll(members)
}

func (h *share) Chart() *fleet.Chart {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.chart
}

func (h *share) Polled() map[string]bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return maps.Clone(h.polled)
}

func (h *share) polls(link string) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.polled[link]
}

// emit holds the poller's outages back until Settle.
func (h *share) emit(records []sdk.Record) {
	isOutage := func(r sdk.Record) bool { return r.Kind() == sdk.KindOutage }
	if slices.ContainsFunc(records, isOutage) {
		h.mu.Lock()
		for _, r := range records {
			if o, ok := r.(*sdk.Outage); ok {
				if earlier, known := h.doubts[o.Source]; known && earlier.From.Before(o.From) {
					o.From = earlier.From // the store cuts out the slots between
				}
				h.doubts[o.Source] = doubt{o, h.clock.Now()}
			}
		}
		h.mu.Unlock()
		records = slices.DeleteFunc(slices.Clone(records), isOutage)
	}
	h.pipe.Add(records)
}

// lapses returns the slots that it has missed, and cannot record until etcd says whose they were.
func (h *share) lapses() (all []gaps.Lapse) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	outages := slices.Concat(slices.Collect(maps.Values(h.downtime))...)
	for _, d := range h.doubts {
		outages = append(outages, d.Outage)
	}
	for _, o := range outages {
		layout := &ledger.Layout{}
		for _, p := range o.Source.Points {
			layout.Names = append(layout.Names, p.Name)
		}
		all = append(all, gaps.Lapse{Key: ledger.KeyOf(o.Source),
			Run: ledger.Run{
				From:     o.From,
				To:       o.To,
				Interval: o.Source.Interval,
				Quality:  o.Quality,
				Layout:   layout,
				Reason:   o.Reason,
				Outage:   true,
			}})
	}
	return all
}

// answeredUntil ends the doubt about a device's slots before a time, which were another member's.
func (h *share) answeredUntil(source *sdk.Source, t time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if d, found := h.doubts[source]; found && t.After(d.From) {
		d.From = t
		if !t.Before(d.To) {
			delete(h.doubts, source)
		}
	}
}

func (h *share) Settle(ceded func(link string) bool, confirmed time.Time) {
	h.changing.Lock()
	defer h.changing.Unlock()
	h.alerts.Cede(func(name string) bool {
		link := cmp.Or(h.linksByName[name], name)
		return !h.polled[link] && ceded(link)
	})
	lingered := len(h.lingering)
	maps.DeleteFunc(h.lingering, func(link string, _ bool) bool { return ceded(link) })
	if len(h.lingering) < lingered {
		h.report(h.enroll())
	}
	var outages []sdk.Record
	contested := map[*sdk.Source]bool{}
	h.mu.Lock()
	clear(h.downtime) // the claims say better
	if len(h.doubts)+len(h.owed) > 0 {
		for link, devices := range h.links {
			for i := 0; i < len(devices) && ceded(link); i++ {
				// The claim may be of a member that has gone since. Take then learns what it left.
				contested[devices[i].Source] = h.polled[link]
				if !h.polled[link] {
					delete(h.doubts, devices[i].Source)
				}
				delete(h.owed, ledger.KeyOf(devices[i].Source))
			}
		}
	}
	for source, d := range h.doubts {
		if confirmed.After(d.noted) && !contested[source] {
			outages = append(outages, d.Outage)
			delete(h.doubts, source)
		}
	}
	h.mu.Unlock()
	if len(outages) > 0 {
		h.report(h.store.Append(outages))
	}
}

func (h *share) Due() map[string]time.Time {
	h.changing.Lock()
	defer h.changing.Unlock()
	var devices []*Device
	for link := range h.polled {
		devices = append(devices, h.links[link]...)
	}
	return h.due(devices, func(d *Device) string { return d.Source.Input })
}

// due returns for each group of devices the first slot that one of them has no
// record on disk for, or nil if the store cannot tell.
func (h *share) due(devices []*Device, group func(*Device) string) map[string]time.Time {
	if h.store.Append(nil) != nil { // the ledger has more than the disk
		return nil
	}
	due := map[string]time.Time{}
	now := h.clock.Now()
	note := func(d *Device, t time.Time) {
		if known, found := due[group(d)]; !found || t.Before(known) {
			due[group(d)] = t
		}
	}
	if h.store.Ledger(func(l *ledger.Ledger) error {
		for _, d := range devices {
			if state, err := l.State(ledger.KeyOf(d.Source), now); err != nil {
				return err
			} else if state != nil {
				note(d, state.Due)
			}
		}
		return nil
	}) != nil {
		return nil
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, d := range devices {
		if doubt, found := h.doubts[d.Source]; found {
			note(d, doubt.From)
		}
	}
	return due
}

// allWell returns what resolves one of the fleet's alerts, and "" for any other.
func allWell(key alert.Key) string {
	switch key.Name {
	case config.MemberLost:
		return "the member " + key.Subject + " is back, or has been forgotten"
	case config.InputsDiffer:
		return "the members that run have the same inputs"
	case config.ClocksDiffer:
		return "the clocks of the members that run agree"
	case config.EtcdFailing:
		return "etcd answers again"
	}
	return ""
}

func (h *share) Alert(firing []fleet.Concern) {
	keys := map[alert.Key]bool{}
	for _, c := range firing {
		key := alert.Key{Name: c.Name, Subject: c.Subject}
		keys[key] = true
		h.alerts.Raise(alert.Alert{Key: key, Summary: c.Summary})
	}
	h.alerts.ResolveAll(func(key alert.Key) string {
		if keys[key] {
			return ""
		}
		return allWell(key)
	})
}

// report logs a failure of the store, which keeps what it was given and tries again.
func (h *share) report(err error) {
	if err != nil {
		h.log.Error("cannot store a change of this member's links", "error", err)
	}
}
