package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// outcome is what a response means for a message.
type outcome struct {
	// problem is empty if the message has arrived.
	problem string
	advice  string
	// permanent means that the message itself is at fault, and not the service or the settings.
	permanent bool
	// pause is how long to wait before the next request.
	pause time.Duration
}

func (r response) isPage() bool { return bytes.HasPrefix(r.body, []byte("<")) }

func (r response) String() string {
	status := strings.TrimSpace(fmt.Sprint(r.status, " ", http.StatusText(r.status)))
	switch {
	case r.isPage():
		return status + ", with a web page"
	case len(r.body) == 0:
		return status
	}
	return status + ": " + strings.ToValidUTF8(string(r.body), "?")
}

// classifyStatus goes by the HTTP status alone.
func classifyStatus(r response) outcome {
	switch r.status / 100 {
	case 2:
		return outcome{}
	case 3:
		return outcome{problem: r.String(), advice: "; redirects are not followed, so set url to the final address"}
	}

	result := outcome{problem: r.String()}
	switch r.status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone:
		result.advice = "; check url and the credentials"
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		// A web page comes from a proxy, or from a port that wants TLS.
		result.permanent = !r.isPage()
	case http.StatusRequestEntityTooLarge:
		result.permanent = true
	}
	return result
}

// classifyAnyService is for a receiver that may be the user's own, or a relay to a service that
// fails with the status 200. The key "code" alone proves nothing, since many receivers report
// their success with 1, 200 or 20000 in it.
func classifyAnyService(r response) outcome {
	reply := parseReply(r.body)
	code, ok := parseCode(reply.Code)
	if ok && isFeishuFailure(code) {
		return feishu.classify(r)
	}
	result := classifyStatus(r)
	if result.problem != "" {
		return result
	}

	code, ok = parseCode(reply.ErrCode)
	if ok && code != 0 && code != http.StatusOK {
		if _, known := weCom.codes[code]; known {
			return weCom.classify(r)
		}
		return dingTalk.classify(r)
	}
	if reply.notOK() || bytes.Contains(r.body, []byte(teamsFailure)) {
		return outcome{problem: r.String()}
	}
	return outcome{}
}

// teamsFailure is in the text that a Microsoft Teams connector sends with 200 when it has posted nothing.
const teamsFailure = "Microsoft Teams endpoint returned HTTP error"

// classifySlack goes by the word in the body, since a 400 can also be about the channel or the user.
func classifySlack(r response) outcome {
	result := classifyStatus(r)
	if result.problem == "" && (r.isPage() || parseReply(r.body).notOK()) {
		return outcome{problem: r.String(), advice: "; check that url is an incoming webhook's"}
	}
	if !slices.Contains(slackMessageErrors, string(r.body)) {
		result.permanent = false
	}
	return result
}

// slackMessageErrors are the errors with which Slack blames the message.
var slackMessageErrors = []string{"invalid_payload", "no_text", "invalid_blocks", "too_many_attachments"}

// serviceReply holds the JSON keys in which the known services report how a request went.
type serviceReply struct {
	// OK is that of Slack's Web API.
	OK json.RawMessage
	// ErrCode and ErrMsg are DingTalk's and WeCom's.
	ErrCode json.RawMessage
	ErrMsg  string
	// Code and Msg are Feishu's. StatusCode is its older name for Code.
	Code, StatusCode json.RawMessage
	Msg              string
}

func parseReply(body []byte) serviceReply {
	var r serviceReply
	_ = json.Unmarshal(body, &r) // A body of another shape leaves the fields empty.
	return r
}

func (r serviceReply) notOK() bool { return string(r.OK) == "false" }

// parseCode reads a number, with or without quotes.
func parseCode(raw json.RawMessage) (int, bool) {
	n, err := strconv.Atoi(strings.Trim(string(raw), `"`))
	return n, err == nil
}

// robot is a service that reports the outcome in the body, as a code that is 0 for success.
type robot struct {
	// result picks the service's code and message.
	result func(serviceReply) (code json.RawMessage, message string)
	// codes has the outcome for each known error code. After any other code, the message is retried later.
	codes map[int]outcome
}

func errCodeResult(r serviceReply) (json.RawMessage, string) { return r.ErrCode, r.ErrMsg }

func feishuResult(r serviceReply) (json.RawMessage, string) {
	if r.Code == nil {
		return r.StatusCode, r.Msg
	}
	return r.Code, r.Msg
}

var dingTalk = robot{
	result: errCodeResult,
	codes: map[int]outcome{
		130101: {pause: 10 * time.Minute},
		310000: {advice: `; see the robot's security settings: its secret, the keyword "Rollcall", or its list of addresses`},
		410100: {pause: 10 * time.Minute},
		430101: {permanent: true},
		430102: {permanent: true},
		430103: {permanent: true},
		430104: {permanent: true},
		660026: {pause: time.Minute},
	},
}

var weCom = robot{
	result: errCodeResult,
	codes: map[int]outcome{
		45009: {pause: time.Minute},
		93000: {advice: "; check url"},
	},
}

var feishu = robot{result: feishuResult, codes: map[int]outcome{
	11232: {pause: time.Minute},
	19001: {advice: "; check url"},
	19002: {advice: `; set format = "feishu", and check any template`},
	19021: {advice: `; check secret and this machine's clock; signing needs format = "feishu"`},
	19022: {advice: "; add this machine's public address to the robot's list"},
	19024: {advice: `; give the robot the keyword "Rollcall"`},
	19036: {permanent: true}, // The message is too large.
}}

// isFeishuFailure reports whether a code is in the ranges that Feishu's robots use for errors.
func isFeishuFailure(code int) bool {
	return code == 9499 || code == 10002 || (code >= 11200 && code < 11400) || (code >= 19000 && code < 20000)
}

func (r robot) classify(resp response) outcome {
	rawCode, message := r.result(parseReply(resp.body))
	code, ok := parseCode(rawCode)
	if ok && code != 0 {
		result := r.codes[code]
		result.problem = fmt.Sprintf("error %d: %s", code, cmp.Or(message, "no message"))
		return result
	}
	result := classifyStatus(resp)
	if result.problem != "" {
		// Only the service's own code shows that the message is at fault.
		result.permanent = false
		return result
	}
	if !ok {
		return outcome{problem: resp.String(), advice: "; that is not the robot's answer, so check url and format"}
	}
	return outcome{}
}
