package e2e

import (
	"testing"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestTheLinkInStatusSignsABrowserIn(t *testing.T) {
	b := newTab(t)
	s, _ := newRopeSite(t, plant.RopeConfig{Samples: 2000}, "")
	url := s.consoleURL()

	t.Log("a browser that is not signed in reads, and is told how to act")
	must(t, b.Open(url+"/#/rope"))
	b.awaitText("main", "No run is stored yet.")
	b.click("#start")
	b.awaitText(".note.bad", "Sign in", "rollcall status")
	b.click("#language")
	b.awaitText("nav", "钢丝绳")
	b.click("#start")
	b.awaitText(".note.bad", "需要登录", "rollcall status")
	b.assertNoErrors("401")
	b.checkPage()
	b.click("#language")
	b.awaitText("nav", "Rope")
	if runs := s.runs(); len(runs) != 0 {
		t.Fatalf("it has started %+v", runs)
	}

	t.Log("a link that is not this agent's")
	must(t, b.Open(url+"/#token=不是-this-agents"))
	b.awaitText("#notices", "Not signed in", "rollcall status")
	b.awaitText("nav", "Rope")

	t.Log("the right one, pasted into the open tab")
	link, err := s.SignInLink()
	must(t, err)
	b.awaitJS("location.href = %q", link)
	b.awaitText("#bar button", "Sign out")
	b.awaitJS("location.href === %q", url+"/#/")
	b.awaitCount("#notices p", 0)
	b.click("nav a", "Rope")
	b.click("#start")
	b.awaitText("#stop")

	t.Log("signing out")
	b.click("#bar button", "Sign out")
	b.awaitJS("!%s", findElementJS("#bar button", "Sign out"))
	b.click("#stop")
	b.awaitText(".note.bad", "Sign in")
	b.assertNoErrors("401", "net::ERR_")
}
