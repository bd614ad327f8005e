package influxdb

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk/lineproto"
)

// job is the work of writing one batch. It is done when nothing is queued or set aside.
type job struct {
	text    []byte // of the origins
	origins []origin
	// queue holds the groups of lines that are still to be sent, each in one request.
	queue [][]line
	// aside holds the fields that the database is expected to refuse. They are sent last.
	aside []line
	// accepted lists the conflicts whose fields the database has stored after all.
	accepted []conflictKey
}

// origin is a line as its record was encoded, before any field was renamed or taken out.
type origin struct {
	lineproto.Line
	record  int    // its index in the batch
	refusal string // why some or all of it is not stored
}

// line is an origin as it is sent, or some of its fields.
type line struct {
	text     []byte
	origin   int       // its index in job.origins
	conflict *conflict // for a field that was set aside
}

// add puts lines at the end of the queue.
func (j *job) add(lines []line) {
	if len(j.queue) == 0 {
		j.push(lines)
		return
	}
	last := len(j.queue) - 1
	j.queue[last] = slices.Concat(j.queue[last], lines)
}

// push makes a group the next to be sent.
func (j *job) push(group []line) {
	if len(group) > 0 {
		j.queue = slices.Insert(j.queue, 0, group)
	}
}

// pop removes and returns the next lines to send, or none if the job is done. They exceed maxBytes only if a single
// line does.
func (j *job) pop(maxBytes int) []line {
	if len(j.queue) == 0 {
		j.push(j.aside)
		j.aside = nil
	}
	if len(j.queue) == 0 {
		return nil
	}
	group := j.queue[0]
	j.queue = j.queue[1:]
	size := 0
	for i, l := range group {
		size += len(l.text)
		if size > maxBytes && i > 0 {
			j.push(group[i:])
			return group[:i]
		}
	}
	return group
}

// refuse keeps the first reason that it is given for an origin.
func (j *job) refuse(l line, reason string) {
	origin := &j.origins[l.origin]
	origin.refusal = cmp.Or(origin.refusal, reason)
}

// progressTTL is well above the agent's pause between tries. A batch that
// comes later is a new replay, and the database may have been emptied for it.
const progressTTL = time.Minute

// progress is an unfinished job, kept for the next try at its batch.
type progress struct {
	saved time.Time
	job   *job
}

// save copies the job's text out of the encoder's memory, which the next write uses again.
func (j *job) save() *progress {
	j.text = bytes.Clone(j.text)
	for _, group := range j.queue {
		for i := range group {
			group[i].text = bytes.Clone(group[i].text)
		}
	}
	return &progress{saved: time.Now(), job: j}
}

func (j *job) textOf(origin int) []byte {
	return j.text[j.origins[origin].Start:j.origins[origin].End]
}

// resume carries over an earlier attempt's progress on the lines that it shares with this job, and returns the lines
// that are new.
func (j *job) resume(earlier *progress) []line {
	if earlier == nil || time.Since(earlier.saved) > progressTTL {
		fresh := make([]line, len(j.origins))
		for i := range fresh {
			fresh[i] = line{text: j.textOf(i), origin: i}
		}
		return fresh
	}

	old := earlier.job
	byText := old.originsByText()

	// A new line may be an earlier revision of a known one, which must then be written again after it.
	type row struct {
		measurement string
		time        int64
	}
	var fresh []line
	rewritten := map[row]bool{}
	newIndex := map[int]int{}
	for i, origin := range j.origins {
		text := string(j.textOf(i))
		same := byText[text]
		at := row{measurement: origin.Measurement, time: origin.Time}
		if len(same) == 0 || rewritten[at] {
			rewritten[at] = true
			fresh = append(fresh, line{text: j.textOf(i), origin: i})
			continue
		}
		byText[text] = same[1:]
		newIndex[same[0]] = i
		j.origins[i].refusal = old.origins[same[0]].refusal
	}

	for _, group := range slices.Backward(old.queue) {
		j.push(renumber(group, newIndex))
	}
	j.aside = renumber(old.aside, newIndex)
	return fresh
}

// originsByText returns the indexes of the origins that have each text.
func (j *job) originsByText() map[string][]int {
	byText := map[string][]int{}
	for i := range j.origins {
		text := string(j.textOf(i))
		byText[text] = append(byText[text], i)
	}
	return byText
}

// renumber gives lines their new origins, and leaves out those that have none.
func renumber(lines []line, newIndex map[int]int) []line {
	var kept []line
	for _, l := range lines {
		if index, ok := newIndex[l.origin]; ok {
			l.origin = index
			kept = append(kept, l)
		}
	}
	return kept
}
