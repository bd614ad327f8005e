package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

func TestWhichTextsOfFilesAreMasked(t *testing.T) {
	text := &wire.Setting{Type: wire.Setting_STRING}
	for _, c := range []struct {
		setting        *wire.Setting
		path, expanded string
		fromFile       string
		want           []string
	}{
		{text, "command", "probe --key=k3y-42", "k3y-42", []string{"k3y-42"}},
		{text, "command", "probe -pblue", "blue", []string{"blue", "pblue"}},
		{text, "environment.name", "blue", "blue", []string{"blue"}},
		{text, "environment.LOGIN", "admin:4839", "4839", []string{"4839"}},
		{text, "url", "http://admin:4839@db:80", "4839", []string{"4839"}},
		{text, "tags.room", "two\nlines", "two\nlines", []string{"two\nlines"}},
		{text, "address", "PLC-7:502", "PLC-7", []string{"PLC-7", "plc-7"}},
		{text, "site", "north", "north", nil},
		{text, "tags.room", "boiler", "boiler", nil},
		{text, "points[3].name", "energy", "energy", nil},
		{text, "address", "plc:5020", "5020", nil},
		{text, "url", "http://db:8086/write", "8086", nil},
		{text, "environment.DB_PORT", "5432", "5432", nil},
		{&wire.Setting{Type: wire.Setting_BOOLEAN}, "ignore_error", "true", "true", nil},
	} {
		texts := &fileTexts{}
		owner := &Settings{fileTexts: texts}
		owner.noteFileTexts(c.setting, c.path, c.expanded, []string{c.fromFile})
		if got := texts.list(); !slices.Equal(got, c.want) {
			t.Errorf("%s = %q masks %q, want %q", c.path, c.expanded, got, c.want)
		}
	}
}

func TestMistakesShowNoFilesText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte("hunter2-first\nhunter2-last\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	reference := "${file:" + path + "}"
	for _, line := range []string{
		"tags = { room = '" + reference + "' }",
		"tags = { room = '" + strings.Repeat("x", maxMistakeBytes-36) + reference + "' }",
		"interval = '" + reference + "'",
		"devices_file = '" + reference + "'",
	} {
		_, mistakes := load(t, oneMeter+line)
		if text := mistakes.Error(); text == "" || strings.Contains(text, "hunt") {
			t.Errorf("%s gives %q", line, text)
		}
	}
}

func TestMistakesThatAreLeftOutStayCounted(t *testing.T) {
	var mistakes Mistakes
	for line := range 2*maxMistakes + 50 {
		mistakes = append(mistakes, location{file: "list.csv", line: line + 1}.mistake("wrong"))
		if line == maxMistakes+20 { // the core's mistakes are cut to their limit before the plugins add theirs
			mistakes = mistakes.Sorted()
		}
	}
	lines := strings.Split(mistakes.Sorted().Error(), "\n")
	if len(lines) != maxMistakes+1 || lines[0] != "list.csv:1: wrong" || lines[maxMistakes] != "and 150 more mistakes" {
		t.Errorf("there are %d lines, from %q to %q", len(lines), lines[0], lines[len(lines)-1])
	}
}

func TestMistakesOfAMemberShowNoFilesText(t *testing.T) {
	writeFiles(t, "p.toml", "fleet = { endpoints = ['etcd:2379'], advertise = '${file:key}' }", "key", "hunter2-key")
	_, _, mistakes := LoadMember("p.toml")
	if text := mistakes.Error(); text == "" || strings.Contains(text, "hunter2") {
		t.Errorf("the mistakes are %q", text)
	}
}
