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

// response is what a server said to a request.
type response struct {
	status  int
	header  http.Header
	message string
	// isHTML means that a proxy or a portal has responded, and not the database.
	isHTML bool
	// lines has version 3's reason for each line that it refused, by the line's number from 1.
	lines map[int]string
}

// responseBody has the keys under which the servers report an error.
type responseBody struct {
	Error   string                   // InfluxDB 1.x and 3
	Message string                   // InfluxDB 2.x
	Desc    string                   // TDengine
	Results []struct{ Error string } // a query of InfluxDB 1.x
	Data    json.RawMessage          // the lines that InfluxDB 3 refused
}

func parseResponse(status int, contentType string, body []byte) response {
	body = bytes.TrimSpace(body)
	if strings.HasPrefix(contentType, "text/html") || bytes.HasPrefix(body, []byte("<")) {
		return response{status: status, isHTML: true}
	}
	var parsed responseBody
	if err := json.Unmarshal(body, &parsed); err != nil {
		return response{status: status, message: string(body)}
	}

	message := cmp.Or(parsed.Error, parsed.Message, parsed.Desc)
	for _, result := range parsed.Results {
		message = cmp.Or(message, result.Error)
	}
	if message == "" && parsed.Results == nil {
		message = string(body)
	}
	return response{status: status, message: message, lines: parseRefusedLines(parsed.Data, message)}
}

func parseRefusedLines(data json.RawMessage, defaultReason string) map[int]string {
	// A server that stops at the first bad line gives one object in place of a list.
	if bytes.HasPrefix(data, []byte("{")) {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	var refused []struct {
		Line    int    `json:"line_number"`
		Message string `json:"error_message"`
	}
	if err := json.Unmarshal(data, &refused); err != nil {
		return nil
	}
	reasons := map[int]string{}
	for _, item := range refused {
		reasons[item.Line] = cmp.Or(item.Message, defaultReason)
	}
	return reasons
}

// outcome is what a response means for the lines of its request.
type outcome int

const (
	retryLater outcome = iota // the server or the settings are at fault
	stored                    // every line is stored
	badData                   // some lines can never be stored
	tooLarge                  // fewer lines may pass
	unclear                   // the lines or the request itself may be at fault
)

var (
	badDataPattern = regexp.MustCompile(`(?i)field type conflict|unable to parse|beyond retention policy|outside (of the )?retention|` +
		`dropped=\d|write of line protocol|invalid data format|not the same type|timestamp data out of range`)
	// Version 3 answers 400 or 422 when it cannot make the database.
	databasePattern = regexp.MustCompile(`(?i)database or rp name|limit of \d+ databases`)
	// Version 3 limits a table's columns and the number of tables. The lines themselves are good.
	limitPattern = regexp.MustCompile(`^Update to schema would exceed`)
	// InfluxDB 1.12 and 2.7.12 add the database and the retention policy.
	droppedPattern = regexp.MustCompile(`.* dropped=(\d+)(?: for (?:database|retention policy): .*)?$`)
	expiredPattern = regexp.MustCompile(`partial write: (points beyond|dropped \d+ points outside) retention policy`)
)

func (r response) outcome(version int) outcome {
	_, limitMessage := r.limit()
	if limitMessage != "" || strings.Contains(r.message, "is pending deletion") {
		return retryLater
	}
	switch r.status {
	case http.StatusNoContent:
		return stored
	case http.StatusOK:
		if version == 3 && !r.isHTML && r.message == "" {
			return stored
		}
	case http.StatusRequestEntityTooLarge:
		return tooLarge
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		if len(r.lines) > 0 || badDataPattern.MatchString(r.message) {
			return badData
		}
		if !r.isHTML && !databasePattern.MatchString(r.message) {
			return unclear
		}
	case http.StatusInternalServerError:
		if badDataPattern.MatchString(r.message) || tdengineBadData.MatchString(r.message) {
			return badData
		}
	}
	return retryLater
}

// limit returns the message that names a limit of version 3, or "", and the
// number of the line that reached it, or 0.
func (r response) limit() (line int, message string) {
	for _, number := range slices.Sorted(maps.Keys(r.lines)) {
		if limitPattern.MatchString(r.lines[number]) {
			return number, r.lines[number]
		}
	}
	if limitPattern.MatchString(r.message) {
		return 0, r.message
	}
	return 0, ""
}

// forLine returns the part of the response that is about the line with this number.
func (r response) forLine(line int) response {
	if len(r.lines) == 0 {
		return r
	}
	return response{status: r.status, message: r.lines[line]}
}

// expired returns how many lines were dropped if their age was the only cause, or 0.
// A write window also drops lines that are too new.
func (r response) expired() int {
	if !expiredPattern.MatchString(r.message) || strings.Contains(r.message, "outside write window") {
		return 0
	}
	return r.dropped()
}

// dropped returns how many lines 1.x or 2.x says that it left out, or 0.
func (r response) dropped() int {
	match := droppedPattern.FindStringSubmatch(r.message)
	if match == nil {
		return 0
	}
	n, _ := strconv.Atoi(match[1]) // A number that overflows equals no count of lines.
	return n
}

func (r response) databaseMissing() bool {
	return r.status == http.StatusNotFound && strings.Contains(r.message, "database not found")
}

// advice says what the user can do about a response that makes the data wait.
func (r response) advice() string {
	switch {
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden:
		return "; check the credentials, and that they may write here"
	case strings.Contains(r.message, "retention policy not found"):
		return "; create it, or change retention_policy"
	case strings.HasPrefix(r.message, tdengineNoDatabase):
		return "; run CREATE DATABASE in TDengine, which does not do so by itself"
	case r.status == http.StatusNotFound:
		return "; check url, version, path, and the database or bucket"
	case r.status/100 == 3:
		return "; redirects are not followed, so set url to the final address"
	case r.status/100 == 2:
		return "; that is not how InfluxDB confirms a write, so check url and path"
	}
	return ""
}
