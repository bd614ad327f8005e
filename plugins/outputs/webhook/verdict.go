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

// verdict has no problem if the message has arrived.
type verdict struct {
	problem, advice string
	// forGood blames the message, and not the service or the settings.
	forGood bool
	pause   time.Duration
}

func (a answer) isPage() bool { return bytes.HasPrefix(a.body, []byte("<")) }

func (a answer) String() string {
	status := strings.TrimSpace(fmt.Sprint(a.status, " ", http.StatusText(a.status)))
	switch {
	case a.isPage():
		return status + ", with a web page"
	case len(a.body) == 0:
		return status
	}
	return status + ": " + strings.ToValidUTF8(string(a.body), "?")
}

func judgeStatus(a answer) verdict {
	v := verdict{problem: a.String()}
	switch s := a.status; {
	case s/100 == 2:
		return verdict{}
	case s/100 == 3:
		v.advice = "; redirects are not followed, so set url to the final address"
	case s == http.StatusUnauthorized, s == http.StatusForbidden, s == http.StatusNotFound, s == http.StatusGone:
		v.advice = "; check url and the credentials"
	case s == http.StatusBadRequest, s == http.StatusUnprocessableEntity:
		v.forGood = !a.isPage() // a page is a proxy's, or that of a port which wants TLS
	case s == http.StatusRequestEntityTooLarge:
		v.forGood = true
	}
	return v
}

// judgeAnyService judges the answer of a receiver that may be the user's own, or a
// relay to a service that fails with the status 200. The member "code" alone proves
// nothing, since many receivers report their success with 1, 200 or 20000 in it.
func judgeAnyService(a answer) verdict {
	said := parseReply(a.body)
	code, ok := integer(said.Code)
	if ok && isFeishuFailure(code) {
		return feishu.judge(a)
	}
	v := judgeStatus(a)
	if v.problem != "" {
		return v
	}
	code, ok = integer(said.ErrCode)
	if ok && code != 0 && code != http.StatusOK {
		if _, known := weCom.codes[code]; known {
			return weCom.judge(a)
		}
		return dingTalk.judge(a)
	}
	if said.notOK() || bytes.Contains(a.body, []byte(teamsFailure)) {
		return verdict{problem: a.String()}
	}
	return verdict{}
}

// teamsFailure is in the text that a Microsoft Teams connector sends with 200 when it has posted nothing.
const teamsFailure = "Microsoft Teams endpoint returned HTTP error"

// judgeSlack goes by the word in the body, since a 400 can also be about the channel or the user.
func judgeSlack(a answer) verdict {
	v := judgeStatus(a)
	if v.problem == "" && (a.isPage() || parseReply(a.body).notOK()) {
		return verdict{problem: a.String(), advice: "; check that url is an incoming webhook's"}
	}
	v.forGood = v.forGood && slices.Contains([]string{"invalid_payload", "no_text", "invalid_blocks", "too_many_attachments"}, string(a.body))
	return v
}

// reply holds the members in which the known services report how a request went.
type reply struct {
	// OK is that of Slack's Web API.
	OK json.RawMessage
	// ErrCode and ErrMsg are DingTalk's and WeCom's.
	ErrCode json.RawMessage
	ErrMsg  string
	// Code and Msg are Feishu's. StatusCode is its older name for Code.
	Code, StatusCode json.RawMessage
	Msg              string
}

func parseReply(body []byte) reply {
	var r reply
	_ = json.Unmarshal(body, &r) // A body of another shape leaves the members empty.
	return r
}

func (r reply) notOK() bool { return string(r.OK) == "false" }

// integer reads a code, with or without quotes.
func integer(member json.RawMessage) (int, bool) {
	n, err := strconv.Atoi(strings.Trim(string(member), `"`))
	return n, err == nil
}

// robot is a service that puts its verdict in the body, as a code that is 0 for success.
type robot struct {
	// result picks the service's code and message.
	result func(reply) (code json.RawMessage, message string)
	// codes says what a failure leads to. The message waits after one that is not listed.
	codes map[int]verdict
}

func errCodeResult(r reply) (json.RawMessage, string) { return r.ErrCode, r.ErrMsg }

func feishuResult(r reply) (json.RawMessage, string) {
	if r.Code == nil {
		return r.StatusCode, r.Msg
	}
	return r.Code, r.Msg
}

var dingTalk = robot{
	result: errCodeResult,
	codes: map[int]verdict{
		130101: {pause: 10 * time.Minute},
		310000: {advice: `; see the robot's security settings: its secret, the keyword "Rollcall", or its list of addresses`},
		410100: {pause: 10 * time.Minute},
		430101: {forGood: true},
		430102: {forGood: true},
		430103: {forGood: true},
		430104: {forGood: true},
		660026: {pause: time.Minute},
	},
}

var weCom = robot{
	result: errCodeResult,
	codes: map[int]verdict{
		45009: {pause: time.Minute},
		93000: {advice: "; check url"},
	},
}

var feishu = robot{result: feishuResult, codes: map[int]verdict{
	11232: {pause: time.Minute},
	19001: {advice: "; check url"},
	19002: {advice: `; set format = "feishu", and check any template`},
	19021: {advice: `; check secret and this machine's clock; signing needs format = "feishu"`},
	19022: {advice: "; add this machine's public address to the robot's list"},
	19024: {advice: `; give the robot the keyword "Rollcall"`},
	19036: {forGood: true}, // The message is too large.
}}

// isFeishuFailure reports whether a code lies where those of Feishu's robots do.
func isFeishuFailure(code int) bool {
	return code == 9499 || code == 10002 || code >= 11200 && code < 11400 || code >= 19000 && code < 20000
}

func (r robot) judge(a answer) verdict {
	member, message := r.result(parseReply(a.body))
	code, ok := integer(member)
	if ok && code != 0 {
		v := r.codes[code]
		v.problem = fmt.Sprintf("error %d: %s", code, cmp.Or(message, "no message"))
		return v
	}
	v := judgeStatus(a)
	if v.problem != "" {
		// Only the service's own code shows that the message is at fault.
		return verdict{problem: v.problem, advice: v.advice}
	}
	if !ok {
		return verdict{problem: a.String(), advice: "; that is not the robot's answer, so check url and format"}
	}
	return verdict{}
}
