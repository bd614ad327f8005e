package config

import "slices"

// Vocabulary is the names that a pipeline can use, besides those that this package knows.
type Vocabulary struct {
	// Alerts are further built-in alerts.
	Alerts []string
	// EventTypes are further types of event that people ask for.
	EventTypes []string
}

// builtInAlerts can be switched off and selected by outputs, and no rule can take their names.
func (v Vocabulary) builtInAlerts() []string {
	ofAgent := []string{
		DeviceDown, LinkDown, Spike, OutputFailing, DiskNearlyFull, HistoryFull, StoreFailing, DataLost, PluginCrashing,
		ClockSuspect, DeviceListStale,
	}
	ofFleet := []string{MemberLost, InputsDiffer, ClocksDiffer, LinksPaused, MemberCutOff, PinnedMemberAbsent, HistoryAtRisk}
	ofEtcd := []string{EtcdFailing, EtcdNearlyFull, EtcdFull}
	return slices.Concat(ofAgent, v.Alerts, ofFleet, ofEtcd)
}

// eventTypes are those against which an output's event_types is checked for typos.
func (v Vocabulary) eventTypes() []string {
	return slices.Concat([]string{"alert", "grouped_alert", "hole"}, v.EventTypes)
}
