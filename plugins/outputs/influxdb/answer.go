package influxdb

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// answer is what a server said to a request.
type answer struct {
	status  int
	header  http.Header
	message string
	page    bool           // HTML, so from a proxy or a portal and not from the database
	lines   map[int]string // why version 3 refused each line, counted from 1
}

func parseAnswer(status int, contentType string, body []byte) answer {
	body = bytes.TrimSpace(body)
	if strings.HasPrefix(contentType, "text/html") || bytes.HasPrefix(body, []byte("<")) {
		return answer{status: status, page: true}
	}
	var object struct {
		Error, Message, Desc string // of 1.x and 3, of 2.x, of TDengine
		Results              []struct{ Error string }
		Data                 json.RawMessage
	}
	if json.Unmarshal(body, &object) != nil {
		return answer{status: status, message: string(body)}
	}
	a := answer{status: status, message: cmp.Or(object.Error, object.Message, object.Desc)}
	for _, result := range object.Results {
		a.message = cmp.Or(a.message, result.Error)
	}
	if a.message == "" && object.Results == nil {
		a.message = string(body)
	}
	var refused []struct {
		Line    int    `json:"line_number"`
		Message string `json:"error_message"`
	}
	if bytes.HasPrefix(object.Data, []byte("{")) { // where it stops at the first bad line
		object.Data = slices.Concat([]byte("["), object.Data, []byte("]"))
	}
	if json.Unmarshal(object.Data, &refused) == nil {
		a.lines = map[int]string{}
		for _, r := range refused {
			a.lines[r.Line] = cmp.Or(r.Message, a.message)
		}
	}
	return a
}

type verdict int

const (
	wait     verdict = iota // the server or the settings are at fault
	stored                  // every line
	badData                 // some lines can never be stored
	tooLarge                // fewer lines may pass
	unclear                 // the lines or the request itself may be at fault
)

var (
	namesBadData = regexp.MustCompile(`(?i)field type conflict|unable to parse|beyond retention policy|outside (of the )?retention|` +
		`dropped=\d|write of line protocol|invalid data format|not the same type|timestamp data out of range`)
	// Version 3 answers 400 or 422 when it cannot make the database.
	namesDatabase = regexp.MustCompile(`(?i)database or rp name|limit of \d+ databases`)
	// Version 3 limits a table's columns and the number of tables. The lines themselves are good.
	namesLimit = regexp.MustCompile(`^Update to schema would exceed`)
	// InfluxDB 1.12 and 2.7.12 add the database and the retention policy.
	droppedCount = regexp.MustCompile(`.* dropped=(\d+)(?: for (?:database|retention policy): .*)?$`)
	namesExpired = regexp.MustCompile(`partial write: (points beyond|dropped \d+ points outside) retention policy`)
)

func (a answer) verdict(version int) verdict {
	if _, message := a.limit(); message != "" || strings.Contains(a.message, "is pending deletion") {
		return wait
	}
	switch a.status {
	case http.StatusNoContent:
		return stored
	case http.StatusOK:
		if version == 3 && !a.page && a.message == "" {
			return stored
		}
	case http.StatusRequestEntityTooLarge:
		return tooLarge
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		if len(a.lines) > 0 || namesBadData.MatchString(a.message) {
			return badData
		}
		if !a.page && !namesDatabase.MatchString(a.message) {
			return unclear
		}
	case http.StatusInternalServerError:
		if namesBadData.MatchString(a.message) || tdengineBadData.MatchString(a.message) {
			return badData
		}
	}
	return wait
}

// limit returns the message that names a limit of version 3, or "", and the
// number of the line that reached it, or 0.
func (a answer) limit() (line int, message string) {
	for _, number := range slices.Sorted(maps.Keys(a.lines)) {
		if namesLimit.MatchString(a.lines[number]) {
			return number, a.lines[number]
		}
	}
	if namesLimit.MatchString(a.message) {
		return 0, a.message
	}
	return 0, ""
}

// about returns the part of the answer that is about the line with this number.
func (a answer) about(line int) answer {
	if len(a.lines) == 0 {
		return a
	}
	return answer{status: a.status, message: a.lines[line]}
}

// expired returns how many lines were dropped if their age was the only cause, or 0.
// A write window also drops lines that are too new.
func (a answer) expired() int {
	if !namesExpired.MatchString(a.message) || strings.Contains(a.message, "outside write window") {
		return 0
	}
	return a.dropped()
}

// dropped returns how many lines 1.x or 2.x says that it left out, or 0.
func (a answer) dropped() int {
	match := droppedCount.FindStringSubmatch(a.message)
	if match == nil {
		return 0
	}
	n, _ := strconv.Atoi(match[1]) // too great a number equals no count of lines
	return n
}

func (a answer) databaseMissing() bool {
	return a.status == http.StatusNotFound && strings.Contains(a.message, "database not found")
}

// advice says what the user can do about an answer that makes the data wait.
func (a answer) advice() string {
	switch {
	case a.status == http.StatusUnauthorized, a.status == http.StatusForbidden:
		return "; check the credentials, and that they may write here"
	case strings.Contains(a.message, "retention policy not found"):
		return "; create it, or change retention_policy"
	case strings.HasPrefix(a.message, tdengineNoDatabase):
		return "; run CREATE DATABASE in TDengine, which does not do so by itself"
	case a.status == http.StatusNotFound:
		return "; check url, version, path, and the database or bucket"
	case a.status/100 == 3:
		return "; redirects are not followed, so set url to the final address"
	case a.status/100 == 2:
		return "; that is not how InfluxDB confirms a write, so check url and path"
	}
	return ""
}
