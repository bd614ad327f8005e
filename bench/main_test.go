package main

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

func TestAWrongNameIsToldTheRightOnes(t *testing.T) {
	all := []benchmark{{name: "small"}, {name: "idle"}}
	if chosen, err := choose([]string{"idle", "idle"}, all); err != nil || len(chosen) != 1 || chosen[0].name != "idle" {
		t.Errorf("one name twice gave %v, %v", chosen, err)
	}
	if chosen, err := choose(nil, all); err != nil || len(chosen) != len(all) {
		t.Errorf("no name gave %v, %v", chosen, err)
	}
	if _, err := choose([]string{"idle", "smal"}, all); err == nil || !strings.Contains(err.Error(), `"smal"; there are small, idle`) {
		t.Errorf("a wrong name gave %v", err)
	}
}

func TestAPeerThatCannotRunSaysWhyAtOnce(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark needs Linux")
	}
	t.Chdir(t.TempDir())
	if _, err := collectors("./peer", ""); err == nil || !strings.Contains(err.Error(), "PEER_BIN") {
		t.Errorf("a missing program gave %v", err)
	}
	if err := os.WriteFile("peer", []byte("#!/bin/sh\necho unknown setting >&2\nexit 3\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	list, err := collectors("./peer", "memory")
	if err != nil || len(list) != 2 {
		t.Fatalf("the collectors are %v, %v", list, err)
	}
	_, err = load{devices: 1, points: 1}.measure(rig.Site{Dir: t.TempDir()}, list[1], 1)
	if err == nil || !strings.Contains(err.Error(), "exit status 3)\nunknown setting") {
		t.Errorf("a program that ends gave %v", err)
	}
}
