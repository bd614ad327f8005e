package fleet

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// LastProgress returns when a member last told etcd of its progress, by its own clock. It is zero if it never has.
func LastProgress(fleet *config.Fleet, site, member string) (time.Time, error) {
	e := newEtcd(fleet, site)
	defer e.close()
	var last progress
	_, err := e.read(context.Background(), progressKeys+member, &last)
	return last.Written, err
}
