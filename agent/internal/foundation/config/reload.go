package config

import (
	"cmp"
	"fmt"
	"reflect"
)

// CheckReload reports the settings that differ from the running pipeline's, and that only a restart can change.
func (c *Config) CheckReload(running *Config) Mistakes {
	const takesRestart = "the agent runs with %q, and changing it takes a restart"
	var mistakes Mistakes
	refuse := func(table *Settings, key, message string) {
		mistakes = append(mistakes, table.MistakesAt(key, message)...)
	}

	if c.Agent.DataDir != running.Agent.DataDir {
		refuse(c.agentTable, "data_dir", fmt.Sprintf(takesRestart, running.Agent.DataDir))
	}
	if c.Agent.Listen != running.Agent.Listen {
		refuse(c.agentTable, "listen", fmt.Sprintf(takesRestart, running.Agent.Listen))
	}
	if c.Agent.Access.TLS != running.Agent.Access.TLS {
		key := "tls"
		if c.Agent.Access.plainHTTP != running.Agent.Access.plainHTTP {
			key = "plain_http"
		}
		refuse(c.agentTable, key, "turning TLS on or off takes a restart")
	}
	if !reflect.DeepEqual(c.Fleet, running.Fleet) {
		table := cmp.Or(c.fleetTable, c.agentTable) // The change may be that the table is gone.
		refuse(table, "", "a change to [fleet], or to the site of a fleet's member, takes a restart")
	}
	return mistakes
}
