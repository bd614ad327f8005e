package fleet

import (
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// boardSink is the [alertSink] of a running agent.
type boardSink struct {
	board *alert.Monitor
}

func (b boardSink) firing() []fleetAlert {
	var firing []fleetAlert
	for _, a := range b.board.Firing() {
		own := fleetAlert{Name: a.Name, Subject: a.Subject, Summary: a.Summary, Since: a.Since}
		standsForStorm := a.Grouped > 0
		if own.isKnown() && a.OverSince.IsZero() && !standsForStorm {
			firing = append(firing, own)
		}
	}
	return firing
}

func (b boardSink) set(firing []fleetAlert) {
	isFiring := map[alert.Key]bool{}
	for _, f := range firing {
		raised := f.alert()
		isFiring[raised.Key] = true
		b.board.Raise(raised)
	}
	b.board.ResolveAll(func(key alert.Key) string {
		if isFiring[key] {
			return ""
		}
		return resolution(key)
	})
}

func (b boardSink) resolveForeign(a fleetAlert) {
	raised := a.alert()
	b.board.ResolveForeign(raised, resolution(raised.Key))
}

func (a fleetAlert) key() string { return a.Name + "/" + a.Subject }

// isKnown is false for the name of any other alert, such as one that a later version has added.
func (a fleetAlert) isKnown() bool { return resolution(a.alert().Key) != "" }

func (a fleetAlert) alert() alert.Alert {
	return alert.Alert{Key: alert.Key{Name: a.Name, Subject: a.Subject}, Summary: a.Summary, Since: a.Since}
}

// resolution returns the summary with which one of the fleet's alerts is resolved, and "" for any other alert.
func resolution(key alert.Key) string {
	switch key.Name {
	case config.MemberLost:
		return "the member " + key.Subject + " is back, or has been forgotten"
	case config.PinnedMemberAbsent:
		return "the member " + key.Subject + " is running, or no device is pinned to it any more"
	case config.InputsDiffer:
		return "the members that run have the same inputs"
	case config.ClocksDiffer:
		return "the clocks of the members that run agree"
	case config.EtcdFull:
		return "etcd takes writes again"
	case config.EtcdNearlyFull:
		return "etcd has room again"
	case config.EtcdFailing:
		if key.Subject == wholeFleet {
			return "etcd answers again"
		}
		return "the member " + key.Subject + " can use etcd again, or no longer runs"
	}
	return ""
}
