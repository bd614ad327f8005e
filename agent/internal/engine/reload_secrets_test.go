//go:build unix

package engine_test

import (
	"strings"
	"testing"
)

// Two devices with different keys for one link would be polled at the same time.
func TestTheSecretsOfAReloadThatFailsDoNotChangeALink(t *testing.T) {
	const link = "gateway-of-the-north-hall"
	s := startReloadSite(t)
	onLink := func(names ...string) string {
		text := runningPipeline
		for _, name := range names {
			text = strings.Replace(text, `name = "`+name+`",`, `name = "`+name+`", link = "`+link+`",`, 1)
		}
		return text
	}
	s.writePipeline(onLink("kept"))
	_, err := s.daemon.Reload()
	must(t, err)

	s.writePipeline(strings.Replace(onLink("kept"), `data_dir = "data"`, `data_dir = "other"`+"\n"+`token = "`+link+`"`, 1))
	if _, err := s.daemon.Reload(); err == nil {
		t.Fatal("a reload has changed data_dir")
	}

	s.writePipeline(onLink("kept", "removed"))
	_, err = s.daemon.Reload()
	must(t, err)
	p := s.daemon.Agent.Pipeline()
	first := p.Device("tank", "kept").Link
	second := p.Device("tank", "removed").Link
	if first != second {
		t.Errorf("one link has the keys %q and %q", first, second)
	}
	if shown := p.LinkName(second); strings.Contains(shown, link) {
		t.Errorf("the link is shown as %q, with what was given as a secret", shown)
	}
}
