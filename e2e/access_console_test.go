package e2e

import (
	"testing"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestTheLinkInStatusSignsABrowserIn(t *testing.T) {
	b := newTab(t)
	s, _, _ := newRopeSite(t, plant.RopeConfig{Samples: 2000}, "")
	url := s.consoleURL()

	t.Log("a browser that is not signed in reads, and is told how to act")
	must(t, b.Open(url+"/#/rope"))
	b.sees("main", "No run is stored yet.")
	b.click("#start")
	b.sees(".note.bad", "Sign in", "rollcall status")
	b.click("#language")
	b.sees("nav", "钢丝绳")
	b.click("#start")
	b.sees(".note.bad", "需要登录", "rollcall status")
	b.quiet("401")
	b.sound()
	b.click("#language")
	b.sees("nav", "Rope")
	if runs := s.runs(); len(runs) != 0 {
		t.Fatalf("it has started %+v", runs)
	}

	t.Log("a link that is not this agent's")
	must(t, b.Open(url+"/#token=不是-this-agents"))
	b.sees("#notices", "Not signed in", "rollcall status")
	b.sees("nav", "Rope")

	t.Log("the right one, pasted into the open tab")
	link, err := s.SignInLink()
	must(t, err)
	b.until("location.href = %q", link)
	b.sees("#bar button", "Sign out")
	b.until("location.href === %q", url+"/#/")
	b.counts("#notices p", 0)
	b.click("nav a", "Rope")
	b.click("#start")
	b.sees("#stop")

	t.Log("signing out")
	b.click("#bar button", "Sign out")
	b.until("!%s", finding("#bar button", "Sign out"))
	b.click("#stop")
	b.sees(".note.bad", "Sign in")
	b.quiet("401", "net::ERR_")
}
