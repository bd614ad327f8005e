package view

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/history"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// FleetStatus is the part of `status` that lists the members.
type FleetStatus struct {
	// Member is the member that was asked. The rest of the status is about that member, except for the devices and
	// alerts, which cover the fleet.
	Member string `json:"member"`
	// EtcdFailure is why that member cannot use etcd. Each member's Alive and Links then date from before the failure.
	EtcdFailure string         `json:"etcd_failure,omitempty"`
	Members     []MemberStatus `json:"members"`
	// Stores says who has a copy of each store.
	Stores []history.StoreStatus `json:"stores"`
}

// MemberStatus is one member.
type MemberStatus struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Alive says that it holds its lease in etcd.
	Alive bool `json:"alive"`
	Links int  `json:"links"`
	// Inputs is a fingerprint of the member's polled inputs, so that members with different pipelines can be told
	// apart.
	Inputs string `json:"inputs"`
	// Unreachable is why it did not answer, if so.
	Unreachable string `json:"unreachable,omitempty"`
	Fine        bool   `json:"fine"`
	// Status is that of another member, without its devices.
	Status *Status `json:"status,omitempty"`
}

func (f *FleetStatus) isHealthy() bool {
	if f == nil {
		return true
	}
	return f.EtcdFailure == "" && !slices.ContainsFunc(f.Members, func(m MemberStatus) bool { return !m.Fine })
}

// Status returns the folder's status, with the devices and alerts of all members.
func (s Site) Status(ctx context.Context) (Status, error) {
	status, err := s.Folder.Status(ctx)
	if err != nil {
		return status, err
	}
	roster := s.Peers.Roster()
	if roster.IsEmpty() {
		return status, nil
	}

	statuses, unreachable := s.askStatuses(ctx, roster)
	statuses[roster.Self] = status
	status.Devices = sortedDevices(mergeDevices(statuses))
	status.Alerts = mergeAlerts(statuses, roster.Self)
	status.Fleet = listMembers(roster, statuses, unreachable)
	status.Fleet.Stores = s.listStores(roster, statuses)
	status.History = nil
	return status, nil
}

// Members is the part of a [Status] that requires asking the other members.
type Members struct {
	Alerts []alert.Alert `json:"alerts"`
	Fleet  *FleetStatus  `json:"fleet"`
}

// Members returns the fleet's members and alerts. It is separate from [Site.Pipeline], since it waits for members that
// may not answer.
func (s Site) Members(ctx context.Context) (Members, error) {
	if s.Peers.Roster().IsEmpty() {
		return Members{}, api.NotFound("the agent is in no fleet")
	}
	status, err := s.Status(ctx)
	if err != nil {
		return Members{}, err
	}
	return Members{Alerts: status.Alerts, Fleet: status.Fleet}, nil
}

// askStatuses returns the statuses of the other members, by name.
func (s Site) askStatuses(ctx context.Context, roster peer.Roster) (map[string]Status, peer.Unreachable) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return peer.AskEach[Status](ctx, s.Peers, roster.Others(), CallStatus, nil)
}

func listMembers(roster peer.Roster, statuses map[string]Status, unreachable peer.Unreachable) *FleetStatus {
	list := &FleetStatus{Member: roster.Self, EtcdFailure: roster.Trouble, Members: []MemberStatus{}}
	for _, member := range roster.Peers {
		entry := MemberStatus{
			Name:   member.Name,
			URL:    member.URL,
			Alive:  member.Alive,
			Links:  member.Links,
			Inputs: member.Inputs,
		}
		entry.Unreachable, _ = absenceOf(member, unreachable)
		if status, answered := statuses[member.Name]; answered {
			status.Devices = []DeviceStatus{}
			status.History = nil
			entry.Fine = member.Alive && status.Fine()
			if member.Name != roster.Self {
				entry.Status = &status
			}
		}
		list.Members = append(list.Members, entry)
	}
	return list
}

// listStores returns the stores that the members have, with their copies.
func (s Site) listStores(roster peer.Roster, statuses map[string]Status) []history.StoreStatus {
	var names []string
	states := map[string]history.State{}
	for _, member := range roster.Peers {
		names = append(names, member.Name)
		if state := statuses[member.Name].History; state != nil {
			states[member.Name] = *state
		}
	}
	// A member that has never reached etcd is not on its own roster.
	if !slices.Contains(names, roster.Self) {
		names = append(names, roster.Self)
	}
	if own := statuses[roster.Self].History; own != nil {
		states[roster.Self] = *own
	} else {
		// Copies that cannot be listed are shown as lacking.
		states[roster.Self], _ = history.ReadState(s.Folder.Settings().DataDir)
	}

	stores := history.ListStores(names, states)
	if roster.AreMembersUnknown() {
		// Any store may be that of a member which is running.
		for i := range stores {
			stores[i].Former = false
		}
	}
	return stores
}

// mergeAlerts returns the alerts of all members. An alert that self does not have gets its member as Origin.
func mergeAlerts(statuses map[string]Status, self string) []alert.Alert {
	merged := slices.Clone(statuses[self].Alerts)
	for _, member := range slices.Sorted(maps.Keys(statuses)) {
		for _, firing := range statuses[member].Alerts {
			isSame := func(other alert.Alert) bool { return other.Key == firing.Key && other.Summary == firing.Summary }
			if !slices.ContainsFunc(merged, isSame) {
				firing.Origin = member
				merged = append(merged, firing)
			}
		}
	}
	slices.SortStableFunc(merged, alert.WorstFirst)
	return merged
}

// mergeDevices returns one status for each device. The status from a member that is not running is used only if no
// running member has the device.
func mergeDevices(statuses map[string]Status) map[api.Device]DeviceStatus {
	merged := map[api.Device]DeviceStatus{}
	for _, member := range slices.Sorted(maps.Keys(statuses)) {
		status := statuses[member]
		for _, device := range status.Devices {
			device.Member = member
			other, ok := merged[device.Device]
			if !ok || !statuses[other.Member].Running || (status.Running && device.isPreferredTo(other)) {
				merged[device.Device] = device
			}
		}
	}
	return merged
}

// isPreferredTo chooses between two members that poll one device: by quality, and then by name.
func (d DeviceStatus) isPreferredTo(other DeviceStatus) bool {
	if d.Quality == other.Quality {
		return d.Member < other.Member
	}
	if d.Quality == 0 { // it has had no slot yet
		return false
	}
	return other.Quality == 0 || other.Quality.WorseThan(d.Quality)
}

func sortedDevices(byName map[api.Device]DeviceStatus) []DeviceStatus {
	devices := slices.AppendSeq([]DeviceStatus{}, maps.Values(byName))
	slices.SortFunc(devices, func(a, b DeviceStatus) int {
		return cmp.Or(cmp.Compare(a.Input, b.Input), cmp.Compare(a.Device.Device, b.Device.Device))
	})
	return devices
}
