package cli

import (
	"os"
	"strings"
	"testing"
)

func TestADateIsTheStartOfTheSitesDay(t *testing.T) {
	pipeline := meterPipeline(t, "m1")
	if err := os.WriteFile(pipeline, []byte("[agent]\ntimezone = 'Asia/Shanghai'\n[calendar]\nday_start = '08:00'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for from, want := range map[string]string{
		"2026-01-05":       `"rows":[{"site":"s","input":"meters","device":"m1","point":"energy","unit":"kWh","from":"2026-01-05T08:00:00+08:00","to":"2026-01-06T08:00:00+08:00","consumption":1.6,`,
		"2026-01-05 00:00": `"from":"2026-01-05T00:00:00+08:00","to":"2026-01-05T08:00:00+08:00","consumption":0.8,`,
	} {
		_, stdout, stderr := runOn(pipeline, "report", "--point", "energy", "--from", from, "--to", "2026-01-06", "--json")
		if !strings.Contains(stdout, want) {
			t.Errorf("--from %s gives\n%s%s\nwhich lacks\n%s", from, stdout, stderr, want)
		}
	}
	_, stdout, stderr := runOn(pipeline, "gaps", "--from", "2026-01-04", "--to", "2026-01-05", "--json")
	if want := `"expected":8,"good":8`; !strings.Contains(stdout, want) {
		t.Errorf("gaps up to 08:00 gives\n%s%s\nwhich lacks %s", stdout, stderr, want)
	}
}
