//go:build linux

package fleetrig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/rollcall-agent/rollcall/internal/testing/relay"
	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// logTailBytes is how much of each member's log a failed test prints.
const logTailBytes = 6000

// Member is one agent of a fleet, with its folder.
type Member struct {
	rig.Site
	Name string
	// Listen is the address of its API. The other members reach that through a relay.
	Listen string

	fleet *Fleet
	relay *relay.Relay
	agent *rig.Agent // nil while it is not running
}

// AddMember makes the folder and the pipeline of a further member, and does not start it.
func (f *Fleet) AddMember(name string) *Member {
	// A relay sees the working folder without symbolic links.
	dir, err := filepath.EvalSymlinks(f.t.TempDir())
	f.must(err)
	m := &Member{
		Site:   rig.Site{Bin: f.Config.Bin, Dir: dir},
		Name:   name,
		Listen: testserver.FreeAddress(f.t),
		fleet:  f,
	}
	m.relay = f.newRelay(m.Listen)
	f.must(m.Write("rollcall.toml", m.Pipeline()))
	f.Members = append(f.Members, m)

	f.t.Cleanup(func() {
		m.Kill()
		if f.t.Failed() {
			log := m.Log()
			f.t.Logf("the log of %s ends:\n%s", name, log[max(0, len(log)-logTailBytes):])
		}
	})
	return m
}

// Pipeline returns the text that the member's rollcall.toml had at first.
func (m *Member) Pipeline() string {
	f := m.fleet
	var endpoints []string
	for _, r := range f.etcdRelays {
		endpoints = append(endpoints, strconv.Quote(r.Address()))
	}
	head := fmt.Sprintf(`[agent]
listen = %q
token = %q

[fleet]
endpoints = [%s]
member = %q
advertise = %q
%s

`, m.Listen, Token, strings.Join(endpoints, ", "), m.Name, m.relay.Address(), f.Config.Fleet)
	return head + f.inputs() + f.Config.Extra
}

// DataDir returns the member's data folder.
func (m *Member) DataDir() string { return filepath.Join(m.Dir, "data") }

// IsRunning reports whether the agent has been started, and not stopped or killed since.
func (m *Member) IsRunning() bool { return m.agent != nil }

// Start starts the agent, and waits until it has begun to run. It may not have joined the fleet by then.
func (m *Member) Start() {
	m.fleet.t.Helper()
	m.AwaitLogAfter("collecting", func() {
		var err error
		m.agent, err = m.Site.Start()
		m.fleet.must(err)
	})
}

// AwaitLogAfter calls do, and waits until the member has logged the text once more than before.
func (m *Member) AwaitLogAfter(text string, do func()) {
	m.fleet.t.Helper()
	before := strings.Count(m.Log(), text)
	do()
	testserver.Eventually(m.fleet.t, m.Name+" to log "+text, func() bool { return strings.Count(m.Log(), text) > before })
}

// Stop is a planned stop, which must end with status 0.
func (m *Member) Stop() {
	m.fleet.t.Helper()
	agent := m.agent
	m.agent = nil
	m.fleet.must(agent.Stop())
}

// Kill is kill -9. It does nothing to a member that is not running.
func (m *Member) Kill() {
	if m.agent != nil {
		m.agent.Kill()
		m.agent = nil
	}
}

// Freeze stops the agent's process until [Member.Thaw]. Its plugins go on.
func (m *Member) Freeze() { m.fleet.must(m.agent.Process().Signal(syscall.SIGSTOP)) }

// Thaw lets a frozen agent go on.
func (m *Member) Thaw() { m.fleet.must(m.agent.Process().Signal(syscall.SIGCONT)) }

// LoseDisk kills the member, and deletes its data folder.
func (m *Member) LoseDisk() {
	m.Kill()
	m.fleet.must(os.RemoveAll(m.DataDir()))
}
