package webhook

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk/notify"
)

// dialect is what one service wants to be sent, and how it answers.
type dialect struct {
	// envelope wraps a message's text. Without one, the body is the event.
	envelope func(text string) any
	// inert keeps text from being read as a mention or a link.
	inert       *strings.Replacer
	digestBytes int // and the most in one text
	// maxText and maxBody are the service's limits in bytes, or 0.
	maxText, maxBody int
	// It takes a message every so often, and a burst at once.
	every time.Duration
	burst int
	// A service that has signatures wants them either beside the body or in it.
	signRequest func(req *http.Request, body []byte, secret string)
	signBody    func(body []byte, secret string) ([]byte, error)
	judge       func(answer) verdict
}

// robotEvery, with a burst of 5, stays under the 20 messages a minute that DingTalk and WeCom allow.
const robotEvery = 4200 * time.Millisecond

// noTags is for services that read <@user> or <at> as a mention, and have no escape.
var noTags = strings.NewReplacer("<", "‹")

var dialects = map[string]dialect{
	"json": {
		inert:       strings.NewReplacer(),
		signRequest: signHeader,
		judge:       judgeAnyService,
	},
	"slack": {
		envelope:    slackText,
		inert:       strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;"),
		digestBytes: 4000,
		every:       time.Second,
		burst:       1,
		judge:       judgeSlack,
	},
	"dingtalk": {
		envelope:    robotText,
		inert:       strings.NewReplacer(), // Only the member "at" mentions anyone.
		digestBytes: 4000,
		every:       robotEvery,
		burst:       5,
		signRequest: signDingTalk,
		judge:       dingTalk.judge,
	},
	"wecom": {
		envelope:    robotText,
		inert:       noTags,
		digestBytes: 2000,
		maxText:     2048,
		every:       robotEvery,
		burst:       5,
		judge:       weCom.judge,
	},
	"feishu": {
		envelope:    feishuText,
		inert:       noTags,
		digestBytes: 3000, // JSON takes up to six bytes for one, and that still fits the body.
		maxBody:     20_000,
		every:       650 * time.Millisecond, // It allows 5 a second and 100 a minute.
		burst:       3,
		signBody:    signFeishu,
		judge:       feishu.judge,
	},
}

func slackText(text string) any {
	return map[string]any{"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}
}

func robotText(text string) any {
	return map[string]any{"msgtype": "text", "text": map[string]string{"content": text}}
}

func feishuText(text string) any {
	return map[string]any{"msg_type": "text", "content": map[string]string{"text": text}}
}

func (d dialect) body(m notify.Message) ([]byte, error) {
	if d.envelope == nil {
		return m[0].AppendJSON(nil), nil
	}
	text := d.inert.Replace(notify.Clip(m.Text(), d.digestBytes))
	if d.maxText > 0 && len(text) > d.maxText {
		// Cutting a digest would drop whole alerts. Once refused, they go one by one.
		if len(m) > 1 {
			return nil, errors.New("the digest is too long")
		}
		text = notify.Clip(text, d.maxText)
	}
	return json.Marshal(d.envelope(text))
}
