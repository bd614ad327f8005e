package view

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
)

// Disk is how the store fills.
type Disk struct {
	Readings store.Usage `json:"readings"`
	Streams  store.Usage `json:"streams"`
	// BytesPerDay is what readings add. It is nil until enough is stored to tell.
	BytesPerDay *int64 `json:"bytes_per_day"`
	// OutageSeconds is how long every output could be down, from now, before a reading is lost, and StreamOutageSeconds
	// the same for the samples of a stream that runs all the while. They are nil until enough is stored to tell.
	OutageSeconds       *int64 `json:"outage_seconds"`
	StreamOutageSeconds *int64 `json:"stream_outage_seconds"`
}

func diskOf(st *store.Store) (Disk, error) {
	forecasts, err := st.Forecast()
	if err != nil {
		return Disk{}, err
	}
	disk := Disk{
		Readings:            forecasts.Readings.Usage,
		Streams:             forecasts.Streams.Usage,
		OutageSeconds:       forecasts.Readings.Seconds(),
		StreamOutageSeconds: forecasts.Streams.Seconds(),
	}
	if disk.OutageSeconds != nil {
		const secondsPerDay = 24 * 3600
		disk.BytesPerDay = new(int64(forecasts.Readings.BytesPerSecond * secondsPerDay))
	}
	return disk, nil
}

// HistoryStatus is how the ledger, the summaries and the events stand, with those of the copies of other stores.
type HistoryStatus struct {
	Bytes int64 `json:"bytes"`
	Share int64 `json:"share_bytes"`
	// Coarse lists the levels to which the store's own history has been brought.
	Coarse []CoarseLevel `json:"coarse"`
}

// CoarseLevel says what history may lack before a time.
type CoarseLevel struct {
	Level aging.Level `json:"level"`
	Until time.Time   `json:"until"`
	Lacks string      `json:"lacks"`
}

// historyStatus returns nil until an agent has measured history.
func historyStatus(state store.HistoryState) *HistoryStatus {
	if state.Share == 0 {
		return nil
	}
	status := &HistoryStatus{Bytes: state.Bytes, Share: state.Share, Coarse: []CoarseLevel{}}
	for i, until := range state.CoarseUntil {
		level := aging.Level(i + 1)
		if !until.IsZero() {
			status.Coarse = append(status.Coarse, CoarseLevel{Level: level, Until: until, Lacks: level.Loses()})
		}
	}
	return status
}
