package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // gateways and containers often have no zone files

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

func (l *loader) agent() Agent {
	c := l.checker(l.singleTable("agent"), "", "[agent]")
	l.agentTable = c
	l.config.agent = c.Settings
	for _, key := range []string{"token", "tls"} {
		if l.withoutAccess {
			delete(c.node.fields, key)
		}
	}
	var t agentTable
	c.decode(c.split(agentKeys, &wire.Description{}), &t)

	if problem := nameProblem(t.Site); problem != "" {
		c.refuseKey("site", "%s", problem)
	}
	if t.Listen != "" && !isHostPort(t.Listen) {
		c.refuseKey("listen", `%q is not a host and a port, such as "127.0.0.1:8470"`, t.Listen)
	}
	if t.Retention != nil && *t.Retention == 0 {
		c.refuseKey("retention", "must be longer than zero")
	}
	if t.MaxDisk == 0 {
		c.refuseKey("max_disk", "must be more than zero")
	}
	a := Agent{
		Site:        t.Site,
		DataDir:     l.folder.resolve(t.DataDir),
		Listen:      t.Listen,
		Access:      l.access(c, t),
		Timezone:    time.Local,
		Concurrency: int(t.Concurrency),
		MaxDisk:     t.MaxDisk,
		StreamShare: t.StreamShare,
		InFleet:     l.inFleet(),
	}
	a.Retention = math.MaxInt64
	if t.Retention != nil {
		a.Retention = *t.Retention
	}
	b := l.checker(l.singleTable("backfill"), "", "[backfill]")
	b.decode(b.split(backfillKeys, &wire.Description{}), (*backfillTable)(&a.Backfill))
	for _, dir := range t.PluginDirs {
		if dir != "" { // a refused item
			a.Plugins.Dirs = append(a.Plugins.Dirs, dir)
		}
	}
	a.Plugins.Checksums = map[string]string{}
	for program, sum := range t.PluginSHA256 {
		if digest, err := hex.DecodeString(sum); err != nil || len(digest) != sha256.Size {
			c.refuse(c.node.fields["plugin_sha256"].fields[program], "plugin_sha256", "a checksum is 64 hex digits, as sha256sum prints it")
		}
		a.Plugins.Checksums[program] = strings.ToLower(sum)
	}
	if t.Timezone != "" {
		if zone, err := time.LoadLocation(t.Timezone); err == nil {
			a.Timezone = zone
		} else {
			c.refuseKey("timezone", `%q is not a known zone; give a name such as "Asia/Shanghai" or "UTC"`, t.Timezone)
		}
	}
	return a
}

// checkPins refuses a pin for a program that is not there, since a typo would pin nothing.
func (l *loader) checkPins() {
	var programs []string
	for _, kind := range kinds {
		for _, name := range l.catalog.Names(kind) {
			programs = append(programs, "rollcall-"+kind+"-"+name)
		}
	}
	for program := range l.config.Agent.Plugins.Checksums {
		if !slices.Contains(programs, program) {
			l.agentTable.refuse(l.agentTable.node.fields["plugin_sha256"].fields[program], "plugin_sha256",
				fmt.Sprintf("there is no program %q%s", program, cmp.Or(suggest.Hint(program, programs), `; name it as in "rollcall-input-modbus"`)))
		}
	}
}

// Unchanged reports the settings that differ from the running pipeline's, and that only a restart can change.
func (c *Config) CheckReload(running *Config) (mistakes Mistakes) {
	for key, values := range map[string][2]string{"data_dir": {running.Agent.DataDir, c.Agent.DataDir}, "listen": {running.Agent.Listen, c.Agent.Listen}} {
		if values[0] != values[1] {
			mistakes = append(mistakes, c.agent.MistakesAt(key, fmt.Sprintf("the agent runs with %q, and changing it takes a restart", values[0]))...)
		}
	}
	if running.Agent.Access.TLS != c.Agent.Access.TLS {
		key := "tls"
		if running.Agent.Access.plainHTTP != c.Agent.Access.plainHTTP {
			key = "plain_http"
		}
		mistakes = append(mistakes, c.agent.MistakesAt(key, "turning TLS on or off takes a restart")...)
	}
	return append(mistakes, c.fleetUnchanged(running)...)
}

// singleTable returns the pipeline's one table of this name, or an empty one.
func (l *loader) singleTable(name string) *node {
	var found *node
	for _, root := range l.roots {
		n := root.fields[name]
		if n == nil {
			continue
		}
		if !n.isTable() {
			l.add(n.place, "write [%s], with single brackets, and its keys under it", name)
			if len(n.items) > 0 {
				n = n.items[0]
			}
		}
		if found != nil {
			l.add(n.place, "[%s] is already at %s; keep it in one file", name, found.place)
		} else {
			found = n
		}
	}
	if found == nil {
		return &node{}
	}
	return found
}

func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

// concurrency is a number of links, or 0 for "auto".
type concurrency int

func (c *concurrency) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "auto") {
		*c = 0
		return nil
	}
	n, err := strconv.Atoi(string(text))
	if err != nil || n < 1 {
		return fmt.Errorf(`must be "auto" or a whole number from 1, not %q`, text)
	}
	*c = concurrency(n)
	return nil
}
