package rig

import (
	"encoding/json"
	"fmt"
	"regexp"
	"time"
)

// Status is the part of `rollcall status --json` that is checked.
type Status struct {
	Running     bool
	PID         int
	Concurrency int
	Console     string
	Goroutines  int
	HeapBytes   int64 `json:"heap_bytes"`
	Devices     []struct {
		Device, Quality string
		Demoted         bool
		LastSlot        time.Time `json:"last_slot"`
	}
	Streams []struct {
		Run, Failure string
		Samples      int64
		Counters     map[string]int64
	}
	Plugins []struct {
		Kind, Type    string
		Running       bool
		PID, Restarts int
	}
	Outputs []struct {
		Name, Failure      string
		Delivered, Backlog int
		DeadLetters        int `json:"dead_letters"`
	}
	Fleet struct{ Members []struct{ Links int } }
}

// Status runs `rollcall status`.
func (s Site) Status(flags ...string) (Status, error) {
	var status Status
	result := s.Do(append([]string{"status", "--json"}, flags...)...)
	if err := json.Unmarshal([]byte(result.Stdout), &status); err != nil {
		return status, fmt.Errorf("status: %w: %s", err, result.Stderr)
	}
	return status, nil
}

// SignInLink returns the link that `rollcall status` prints for a running agent with no token.
func (s Site) SignInLink() (string, error) {
	result := s.Do("status")
	link := regexp.MustCompile(`http\S+#token=\S+`).FindString(result.Stdout)
	if link == "" {
		return "", fmt.Errorf("status prints no link to sign in with: %s%s", result.Stdout, result.Stderr)
	}
	return link, nil
}

// Run is an entry of `rollcall stream runs --json`.
type Run struct {
	Input, Run            string
	Samples, Flaws, Holes int64
	Lost                  int64 `json:"lost_samples"`
	BadFrames             int64 `json:"bad_frames"`
	KernelDrops           int64 `json:"kernel_drops"`
	Analyzed, Interrupted bool
	Complete              bool
	Doubts                []string
}

// Runs runs `rollcall stream runs`.
func (s Site) Runs() ([]Run, error) {
	var list struct{ Runs []Run }
	result := s.Do("stream", "runs", "--json")
	if err := json.Unmarshal([]byte(result.Stdout), &list); err != nil {
		return nil, fmt.Errorf("stream runs: %w: %s", err, result.Stderr)
	}
	return list.Runs, nil
}
