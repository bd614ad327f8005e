package view

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// statusPatience is how long a member has for its status.
const statusPatience = 10 * time.Second

// FleetStatus is the part of `status` about the fleet.
type FleetStatus struct {
	// Member is the one that was asked, and that the rest of the status is about, but for its devices and alerts.
	Member string `json:"member"`
	// EtcdFailure is why it cannot use etcd. Alive and Links are then as old as that.
	EtcdFailure string         `json:"etcd_failure,omitempty"`
	Members     []MemberStatus `json:"members"`
}

// MemberStatus is one member.
type MemberStatus struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Alive says that it holds its lease in etcd.
	Alive bool `json:"alive"`
	Links int  `json:"links"`
	// Inputs is equal among members whose polled inputs are.
	Inputs      string `json:"inputs"`
	Unreachable string `json:"unreachable,omitempty"` // why
	Fine        bool   `json:"fine"`
	// Status is that of another member, without its devices.
	Status *Status `json:"status,omitempty"`
}

func (f *FleetStatus) fine() bool {
	return f == nil || f.EtcdFailure == "" && !slices.ContainsFunc(f.Members, func(m MemberStatus) bool { return !m.Fine })
}

// Status implements [Source].
func (f Fleet) Status(ctx context.Context) (Status, error) {
	own, err := f.Local.Status(ctx)
	if err != nil {
		return own, err
	}
	roster := f.Peers.Roster()
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	statuses, absent := peer.AskEach[Status](ctx, f.Peers, roster.Others(), CallStatus, nil)
	statuses[roster.Self] = own
	own.Devices = mergeDevices(statuses)
	own.Alerts = mergeAlerts(statuses, roster.Self)
	own.Fleet = &FleetStatus{Member: roster.Self, EtcdFailure: roster.Trouble, Members: []MemberStatus{}}
	for _, p := range roster.Peers {
		m := MemberStatus{Name: p.Name, URL: p.URL, Alive: p.Alive, Links: p.Links, Inputs: p.Inputs}
		s := statuses[p.Name]
		s.Devices = []DeviceStatus{}
		if at := slices.IndexFunc(absent, func(a peer.Absent) bool { return a.Member == p.Name }); at >= 0 {
			m.Unreachable = absent[at].Reason
		} else if m.Fine = p.Alive && s.Fine(); p.Name != roster.Self {
			m.Status = &s
		}
		own.Fleet.Members = append(own.Fleet.Members, m)
	}
	return own, nil
}

// mergeAlerts names the member of each alert that self does not have too.
func mergeAlerts(statuses map[string]Status, self string) []alert.Alert {
	alerts := slices.Clone(statuses[self].Alerts)
	for _, member := range slices.Sorted(maps.Keys(statuses)) {
		for _, a := range statuses[member].Alerts {
			if !slices.ContainsFunc(alerts, func(known alert.Alert) bool { return known.Key == a.Key && known.Summary == a.Summary }) {
				a.Origin = member
				alerts = append(alerts, a)
			}
		}
	}
	slices.SortStableFunc(alerts, alert.WorstFirst)
	return alerts
}

// mergeDevices has each device once. Of two members that poll it, the one that fares better stands.
func mergeDevices(statuses map[string]Status) []DeviceStatus {
	best := map[api.Device]DeviceStatus{}
	for _, member := range slices.Sorted(maps.Keys(statuses)) {
		for _, d := range statuses[member].Devices {
			d.Member = member
			other, known := best[d.Device]
			if !known || !statuses[other.Member].Running || statuses[member].Running && d.Quality != 0 && (other.Quality == 0 || other.Quality.WorseThan(d.Quality)) {
				best[d.Device] = d
			}
		}
	}
	devices := slices.AppendSeq([]DeviceStatus{}, maps.Values(best))
	slices.SortFunc(devices, func(a, b DeviceStatus) int {
		return cmp.Or(cmp.Compare(a.Input, b.Input), cmp.Compare(a.Device.Device, b.Device.Device))
	})
	return devices
}
