package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
)

func TestAReportHasAByteOrderMarkOnlyIfExcelNeedsIt(t *testing.T) {
	tests := []struct {
		device, flag string
		hasBOM       bool
	}{
		{"m1", "--csv", false},
		{"m1", "--bom", true},
		{"一号表", "--csv", true},
		{"一号表", "--bom=false", false},
	}
	for _, test := range tests {
		_, stdout, stderr := runOn(meterPipeline(t, test.device), "report", "--csv", test.flag)
		rows, hasBOM := strings.CutPrefix(stdout, format.BOM)
		if hasBOM != test.hasBOM || !strings.HasPrefix(rows, "site,") || !strings.Contains(rows, test.device) {
			t.Errorf("%s with %s: %q, %s", test.device, test.flag, stdout, stderr)
		}
	}
}

func TestAQueryHasAByteOrderMarkOnlyAtTheStartOfAFile(t *testing.T) {
	configPath := meterPipeline(t, "一号表")
	if _, stdout, _ := runOn(configPath, "query", "--csv"); !strings.HasPrefix(stdout, "kind,") {
		t.Errorf("a program reads %.20q", stdout)
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "readings.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for range 2 {
		if status := Run([]string{"-c", configPath, "query", "--csv"}, file, t.Output()); status != exitOK {
			t.Fatalf("status %d", status)
		}
	}
	saved, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	got := string(saved)
	if !strings.HasPrefix(got, format.BOM+"kind,") || strings.Count(got, format.BOM) != 1 {
		t.Errorf("the file has %d marks, and begins %.20q", strings.Count(got, format.BOM), got)
	}
}
