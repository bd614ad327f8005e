package fleet

import (
	"maps"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/time/rate"
)

// A member records a burst of alerts in etcd, and then one in each interval, so that a cause which flaps cannot fill
// etcd. The other members learn of the rest from its pulse.
const (
	recordBurst    = 20
	recordInterval = time.Hour
)

// alertRecorder keeps a member's alerts in etcd, for the members that do not hear its pulse or start after it has gone.
type alertRecorder struct {
	limiter *rate.Limiter
	// recorded has the Since of the last alert of each key that was written. It is not written again, because a member
	// of an earlier version deletes the alerts whose cause it does not know.
	recorded map[string]time.Time
}

func newAlertRecorder() *alertRecorder {
	return &alertRecorder{limiter: rate.NewLimiter(rate.Every(recordInterval), recordBurst), recorded: map[string]time.Time{}}
}

// sync writes the alerts that the member has firing, and deletes those that are over.
func (r *alertRecorder) sync(s *session) error {
	m := s.member
	// A record is left to its raiser as long as that has etcd.
	mayChange := func(record fleetAlert) bool { return record.Raiser == m.name() || !m.view.isAlive(record.Raiser) }
	change := func(key string, op clientv3.Op) error {
		_, err := s.etcd.commit(s.ctx, s.etcd.ifUnchanged(alertKeys+key, m.view.raised[key].revision), op)
		return err
	}

	firing, over := m.alerter.review(m.view.raised)
	for _, key := range over {
		if !mayChange(m.view.raised[key]) {
			continue
		}
		if err := change(key, s.etcd.deleteOp(alertKeys+key)); err != nil {
			return err
		}
	}
	if c := m.capacity.Load(); c != nil && c.isFull {
		return nil
	}
	for key, own := range firing {
		record := m.view.raised[key]
		isRecorded := r.recorded[key].Equal(own.Since) || record.Raiser == own.Raiser && record.Since.Equal(own.Since)
		if isRecorded || !mayChange(record) || !r.limiter.Allow() {
			continue
		}
		if err := change(key, s.etcd.putOp(alertKeys+key, own)); err != nil {
			return err
		}
		r.recorded[key] = own.Since
	}
	return nil
}

// review returns the member's firing alerts, and the keys of the records whose alerts have been resolved.
func (a *alerter) review(records map[string]fleetAlert) (firing map[string]fleetAlert, over []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, record := range records {
		if _, isFiring := a.firing[key]; !isFiring && a.hasEnded(record) {
			over = append(over, key)
		}
	}
	return maps.Clone(a.firing), over
}
