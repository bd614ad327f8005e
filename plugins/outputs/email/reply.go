package email

import (
	"errors"
	"fmt"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk/notify"
)

// Reply codes, from RFC 5321.
const (
	codeClosing         = 421
	codeStorageExceeded = 552
	// Every code from minPermanentCode on means a permanent failure.
	minPermanentCode = 500
)

// maxReplyBytes bounds how much of a reply an error quotes.
const maxReplyBytes = 300

// reply is a server's negative answer.
type reply struct {
	code int
	// status is the enhanced status code of RFC 3463 without its class: "2.2" for
	// 5.2.2. It is empty if the server gives none.
	status string
	text   string
}

var enhancedStatus = regexp.MustCompile(`^[245]\.(\d{1,3}\.\d{1,3})\b`)

// parseReply reports false for an error that is no answer, such as a broken connection.
func parseReply(err error) (reply, bool) {
	answer, ok := errors.AsType[*textproto.Error](err)
	if !ok {
		return reply{}, false
	}
	r := reply{code: answer.Code, text: answer.Msg}
	if match := enhancedStatus.FindStringSubmatch(answer.Msg); match != nil {
		r.status = match[1]
	}
	return r, true
}

func (r reply) String() string {
	return fmt.Sprintf("%d %q", r.code, notify.Clip(r.text, maxReplyBytes))
}

// permissionWords are how a server that gives no status says that it will not relay for this account.
var permissionWords = regexp.MustCompile(`(?i)relay|authenticat|rcpthosts`)

// rejectsRecipient reports whether an answer to RCPT is final. Some failures are temporary despite their 5xx code: a
// full mailbox (2.2), too many recipients (5.3, or the code 552 by RFC 5321, 4.5.3.1.10) and a missing permission such
// as that to relay (7.x).
func (r reply) rejectsRecipient() bool {
	if r.code < minPermanentCode || r.code == codeStorageExceeded {
		return false
	}
	if r.status == "" || r.status == "0.0" {
		return !permissionWords.MatchString(r.text)
	}
	return r.status != "2.2" && r.status != "5.3" && !strings.HasPrefix(r.status, "7.")
}

var (
	contentWords = regexp.MustCompile(`(?i)\b(spam|virus|content|size|too (large|big|long))\b`)
	accountWords = regexp.MustCompile(`(?i)sender|send ?as|from address|verified|authenticat|authori[sz]|permission|` +
		`account|quota|limit|relay|starttls`)
)

// blamesAccount reports whether a 5xx reply to the finished mail is about the account or the server, so that every
// other mail would get it too. Some servers check the sender only at that step.
func (r reply) blamesAccount() bool {
	tooLarge := r.status == "2.3" || r.status == "3.4"
	badContent := strings.HasPrefix(r.status, "6.")
	if tooLarge || badContent {
		return false
	}
	// These statuses say no more than "refused", so the words must decide.
	vague := slices.Contains([]string{"", "0.0", "7.0", "7.1"}, r.status)
	if !vague {
		return true
	}
	return accountWords.MatchString(r.text) && !contentWords.MatchString(r.text)
}
