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
	_ "time/tzdata" // Gateways and containers often have no zone files.

	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// readAgent reads the tables [agent] and [backfill]. c is the checker of [agent].
func readAgent(c checker, mode accessMode) Agent {
	if mode == withoutAccess {
		delete(c.node.fields, "token")
		delete(c.node.fields, "tls")
	}
	var table agentTable
	c.read(agentKeys, &table)
	table.check(c)

	var backfill backfillTable
	c.doc.singleTable("backfill").read(backfillKeys, &backfill)

	agent := Agent{
		Site:        table.Site,
		DataDir:     c.doc.folder.resolve(table.DataDir),
		Listen:      table.Listen,
		Timezone:    table.zone(c),
		Concurrency: int(table.Concurrency),
		Retention:   valueOr(table.Retention, math.MaxInt64),
		MaxDisk:     table.MaxDisk,
		StreamShare: table.StreamShare,
		Plugins:     table.plugins(c),
		Backfill:    Backfill(backfill),
		InFleet:     c.doc.hasFleet(),
	}
	if mode == withAccess {
		agent.Access = table.access(c)
	}
	return agent
}

// valueOr returns the value of an optional setting, or the fallback if it is absent.
func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

func (t agentTable) check(c checker) {
	if err := naming.Check(t.Site); err != nil {
		c.refuseKey("site", "%v", err)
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
}

func (t agentTable) zone(c checker) *time.Location {
	if t.Timezone == "" {
		return time.Local
	}
	zone, err := time.LoadLocation(t.Timezone)
	if err != nil {
		c.refuseKey("timezone", `%q is not a known zone; give a name such as "Asia/Shanghai" or "UTC"`, t.Timezone)
		return time.Local
	}
	return zone
}

func (t agentTable) plugins(c checker) Plugins {
	plugins := Plugins{Checksums: map[string]string{}}
	for _, dir := range t.PluginDirs {
		if dir != "" { // An item that was refused is empty.
			plugins.Dirs = append(plugins.Dirs, dir)
		}
	}
	for program, sum := range t.PluginSHA256 {
		if digest, err := hex.DecodeString(sum); err != nil || len(digest) != sha256.Size {
			refusePin(c, program, "a checksum is 64 hex digits, as sha256sum prints it")
		}
		plugins.Checksums[program] = strings.ToLower(sum)
	}
	return plugins
}

// checkPinnedPrograms refuses a checksum for a program that is not installed, since a typo would pin nothing.
func checkPinnedPrograms(c checker, checksums map[string]string, installed []string) {
	for program := range checksums {
		if !slices.Contains(installed, program) {
			hint := cmp.Or(suggest.Hint(program, installed), `; name it as in "rollcall-input-modbus"`)
			refusePin(c, program, fmt.Sprintf("there is no program %q%s", program, hint))
		}
	}
}

func refusePin(c checker, program, message string) {
	const key = "plugin_sha256"
	c.refuse(c.node.fields[key].fields[program], key, message)
}

func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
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
