package store

import (
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

const (
	// promisedPart is how much of the time that it works out a forecast promises, since records vary in size.
	promisedPart = 0.9
	// maxEndurance keeps a forecast from overflowing.
	maxEndurance = 100 * 365 * 24 * time.Hour
)

// Usage is what one series takes on disk, and may take.
type Usage struct {
	Bytes int64 `json:"bytes"`
	// Limit is what the rest of the folder leaves of the series' share.
	Limit   int64 `json:"limit_bytes"`
	Records int64 `json:"records"`
}

// Forecast says how one series fills the disk.
type Forecast struct {
	Usage
	// BytesPerSecond is 0 until enough is stored to tell. For streams it is the rate during a run.
	BytesPerSecond float64
	// Endurance is how long every output could at least be down, from now, before a record is lost. It means nothing
	// while BytesPerSecond is 0.
	Endurance time.Duration

	// Output has the largest backlog, and Backlog is its size. Spare is how much more max_disk has room for.
	Output         string
	Backlog, Spare int64
	// Behind says that the backlog has a whole segment.
	Behind bool
	// From and End are the backlog's bounds.
	From, End Position
	// AwaitsSummaries says that readings which will soon have to go are not summarized yet.
	AwaitsSummaries bool

	// delivered is the size of the segments that could go at no loss.
	delivered int64
}

// Seconds returns the Endurance, or nil if it is not known yet.
func (f Forecast) Seconds() *int64 {
	if f.BytesPerSecond == 0 {
		return nil
	}
	return new(int64(f.Endurance / time.Second))
}

// Forecasts holds the forecasts of readings and of streams.
type Forecasts struct{ Readings, Streams Forecast }

// Forecast works out when the first record would be lost, by the rules of the trimmer.
func (s *Store) Forecast() (Forecasts, error) {
	backlogs, err := s.Outputs.Backlogs()
	if err != nil {
		return Forecasts{}, err
	}
	room := s.folder.Trimmer.Room(Readings)
	readings, err := forecastOf(s.folder, Readings, room, backlogs)
	if err != nil {
		return Forecasts{}, err
	}
	streams, err := forecastOf(s.folder, Blocks, s.folder.Trimmer.Room(Blocks), backlogs)
	if err != nil {
		return Forecasts{}, err
	}

	readings.AwaitsSummaries = s.folder.Trimmer.AwaitsSummaries()

	// Until it has been measured, history is taken to grow as fast as the readings.
	historyRate, measured := s.history.driver.Growth()
	if !measured {
		historyRate = readings.BytesPerSecond
	}
	historyRoom := max(0, s.folder.Quota.HistoryShare()-room.Sizes.History)
	readings.Endurance = timeToFill(readings.Spare, readings.BytesPerSecond, historyRate, historyRoom)
	streams.Endurance = timeToFill(streams.Spare, streams.BytesPerSecond, 0, 0)

	// A disk that fills first removes no backlog, but stops the collecting.
	if free := measureFree(s.folder.Dir.Path()); free >= 0 {
		onDisk := roomUntilFull(s.folder, free, room.Sizes.Total, readings.delivered+streams.delivered)
		streamsRoom := max(0, streams.Limit-streams.Bytes) + streams.delivered
		untilFull := timeToFill(onDisk, readings.BytesPerSecond+historyRate, streams.BytesPerSecond, streamsRoom)
		readings.Endurance = min(readings.Endurance, untilFull)
		others := readings.BytesPerSecond + historyRate
		streams.Endurance = min(streams.Endurance, timeToFill(onDisk, streams.BytesPerSecond+others, 0, 0))
	}
	return Forecasts{Readings: readings, Streams: streams}, nil
}

// roomUntilFull returns what the store can still write to a disk. On a full disk it gives up what has been delivered,
// but never more than half of its size.
func roomUntilFull(folder *seglog.Folder, free, size, delivered int64) int64 {
	peak := size
	folder.Catalog.With(func(c *catalog.Contents) { peak = max(peak, c.LowSpacePeak) })
	reclaimable := max(0, min(delivered, size-peak/2))
	return max(0, free+reclaimable-2*folder.Quota.SegmentBytes(Readings))
}

// timeToFill returns how long some room lasts at a rate, while something else takes up to otherLimit of it at otherRate.
func timeToFill(room int64, rate, otherRate float64, otherLimit int64) time.Duration {
	if rate <= 0 {
		return 0
	}
	seconds := max(float64(room)/(rate+otherRate), float64(room-otherLimit)/rate)
	return time.Duration(math.Min(promisedPart*seconds, maxEndurance.Seconds()) * float64(time.Second))
}

// forecastOf returns all of a forecast but its Endurance.
func forecastOf(folder *seglog.Folder, series Series, room seglog.Room, backlogs []Backlog) (Forecast, error) {
	entries, err := measuredEntries(folder, series)
	if err != nil {
		return Forecast{}, err
	}
	var f Forecast
	var openBytes int64
	// Records go a segment at a time. Leaving the largest out keeps the forecast at zero from one loss to the next.
	margin := folder.Quota.SegmentBytes(series)
	for _, e := range entries {
		f.Bytes += e.Bytes
		f.Records += e.Count
		switch {
		case e.Open:
			openBytes = e.Bytes
		case len(seglog.Lacking(backlogs, e)) > 0:
			margin = max(margin, e.Bytes)
		}
	}
	for _, candidate := range folder.Trimmer.Candidates(series, backlogs) {
		if candidate.Cost == seglog.CostNothing {
			f.delivered += candidate.Bytes
		}
	}

	onDisk := room.Sizes.Streams
	var removable int64
	if series == Readings {
		onDisk = room.Sizes.Readings
		removable = room.Sizes.Damaged
		if copies := folder.Copies(); copies != nil {
			removable += copies.Removable()
		}
	}
	// The open segment's newest pages may be only in its write-ahead log, which is gone by the time of a trim.
	f.Limit = max(0, room.ForNeeded+removable+min(onDisk, f.Bytes))
	f.Spare = max(0, f.Limit-(f.Bytes-f.delivered)-margin)
	f.BytesPerSecond = folder.Writer(series).Growth(openBytes)
	f.findLargestBacklog(entries, backlogs)
	return f, nil
}

func (f *Forecast) findLargestBacklog(entries []catalog.Entry, backlogs []Backlog) {
	for _, backlog := range backlogs {
		var bytes int64
		behind := false
		for _, e := range entries {
			if lacking := backlog.Count(e); lacking > 0 {
				bytes += int64(float64(e.Bytes) * float64(lacking) / float64(e.Count))
				behind = behind || !e.Open && lacking == e.Count
			}
		}
		if bytes > f.Backlog {
			f.Output = backlog.Output
			f.Backlog = bytes
			f.Behind = behind
			f.From = backlog.From
			f.End = backlog.End
		}
	}
}

// measuredEntries returns a series' entries with the sizes of open segments too, which the catalog lacks.
func measuredEntries(folder *seglog.Folder, series Series) ([]catalog.Entry, error) {
	files := folder.NewReader()
	defer files.Close()
	entries := files.Entries(series)
	for i, e := range entries {
		if !e.Open {
			continue
		}
		err := files.ReadSegment(e.Name, func(segment *seglog.Segment, _ catalog.Entry) (err error) {
			entries[i].Bytes, err = sqlite.UsedBytes(segment.DB)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}
