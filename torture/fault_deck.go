//go:build linux

package main

import (
	"context"
	"slices"
)

// fault does one harmful thing. An error means that the storm cannot go on.
type fault func(context.Context) error

// deck returns the faults of one round. The first round has each kind once, and later ones have some several times.
func (s *storm) deck(round int) []fault {
	var deck []fault
	add := func(weight int, faults ...fault) {
		if round == 0 {
			weight = 1
		}
		deck = append(deck, slices.Repeat(faults, weight)...)
	}

	for _, name := range plugins {
		add(2, s.pluginFaults.killByName(name))
	}
	if !s.options.soak {
		crashes := s.crashFaults
		add(4, crashes.killAtAnyTime)
		add(1, crashes.killWhileStarting, crashes.killWhileWriting, crashes.killWhileReloading, crashes.killAfterReload)
	}
	for _, db := range s.databaseFaults {
		add(1, db.stopServer, db.cutConnections)
		add(2, db.loseAnswers)
	}
	for _, change := range pipelineChanges {
		add(1, func(ctx context.Context) error { return s.reloadFaults.reload(ctx, change) })
	}
	add(1, s.pluginFaults.killWritingOutput, s.pluginFaults.freezeOne, s.pluginFaults.freezeForGood,
		s.pluginFaults.freezeMany, s.reloadFaults.reloadWithMistake)
	add(2, s.deviceFaults.failDevice, s.deviceFaults.failSensor)
	return deck
}
