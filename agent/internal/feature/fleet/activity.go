package fleet

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// Activity is what etcd knows of when a member last wrote to its store, by the member's clock. A time is zero if etcd
// has none.
type Activity struct {
	// Progress is when its agent last told of its progress.
	Progress time.Time
	// Command is when a command last took its store while its agent was not running.
	Command time.Time
}

// LastActivity returns the [Activity] of a member.
func LastActivity(fleet *config.Fleet, site, member string) (Activity, error) {
	e := newEtcd(fleet, site)
	defer e.close()
	var last progress
	if _, err := e.read(context.Background(), progressKeys+member, &last); err != nil {
		return Activity{}, err
	}
	activity := Activity{Progress: last.Written}
	_, err := e.read(context.Background(), commandKeys+member, &activity.Command)
	return activity, err
}

// NoteCommand sets [Activity.Command] of this member.
func NoteCommand(fleet *config.Fleet, site string, at time.Time) error {
	e := newEtcd(fleet, site)
	defer e.close()
	return e.put(context.Background(), commandKeys+fleet.Member, at.UTC())
}
