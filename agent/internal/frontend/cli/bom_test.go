package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
)

func TestAReportHasAByteOrderMarkOnlyIfExcelNeedsIt(t *testing.T) {
	for _, c := range []struct {
		device, flag string
		marked       bool
	}{
		{"m1", "--csv", false},
		{"m1", "--bom", true},
		{"一号表", "--csv", true},
		{"一号表", "--bom=false", false},
	} {
		_, stdout, stderr := runOn(meterPipeline(t, c.device), "report", "--csv", c.flag)
		text, marked := strings.CutPrefix(stdout, format.BOM)
		if marked != c.marked || !strings.HasPrefix(text, "site,") || !strings.Contains(text, c.device) {
			t.Errorf("%s with %s: %q, %s", c.device, c.flag, stdout, stderr)
		}
	}
}

func TestAQueryHasAByteOrderMarkOnlyAtTheStartOfAFile(t *testing.T) {
	pipeline := meterPipeline(t, "一号表")
	if _, stdout, _ := runOn(pipeline, "query", "--csv"); !strings.HasPrefix(stdout, "kind,") {
		t.Errorf("a program reads %.20q", stdout)
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "readings.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for range 2 {
		if status := Run([]string{"-c", pipeline, "query", "--csv"}, file, t.Output()); status != exitFine {
			t.Fatalf("status %d", status)
		}
	}
	saved, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	if text := string(saved); !strings.HasPrefix(text, format.BOM+"kind,") || strings.Count(text, format.BOM) != 1 {
		t.Errorf("the file has %d marks, and begins %.20q", strings.Count(text, format.BOM), text)
	}
}
