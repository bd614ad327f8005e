package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk/notify"
)

// dialect is what one service wants to be sent, and how it responds.
type dialect struct {
	// envelope wraps a message's text. Without one, the body is the event.
	envelope func(text string) any
	// sanitizer keeps text from being read as a mention or a link.
	sanitizer *strings.Replacer
	// digestBytes bounds the text of a digest, and that of a single message too.
	digestBytes int
	// maxTextBytes and maxBodyBytes are the service's limits, or 0.
	maxTextBytes int
	maxBodyBytes int
	// The service takes one message in each interval, and burst messages at once.
	interval time.Duration
	burst    int
	// A service that has signatures wants them either beside the body or in it.
	signRequest func(req *http.Request, body []byte, secret string)
	signBody    func(body []byte, secret string) ([]byte, error)
	classify    func(response) outcome
}

// robotInterval, with a burst of 5, stays under the 20 messages a minute that DingTalk and WeCom allow.
const robotInterval = 4200 * time.Millisecond

// tagSanitizer is for services that read <@user> or <at> as a mention, and have no escape.
var tagSanitizer = strings.NewReplacer("<", "‹")

var dialects = map[string]dialect{
	"json": {
		sanitizer:   strings.NewReplacer(),
		signRequest: signHeader,
		classify:    classifyAnyService,
	},
	"slack": {
		envelope:    slackText,
		sanitizer:   strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;"),
		digestBytes: 4000,
		interval:    time.Second,
		burst:       1,
		classify:    classifySlack,
	},
	"dingtalk": {
		envelope:    robotText,
		sanitizer:   strings.NewReplacer(), // Only the JSON key "at" mentions anyone.
		digestBytes: 4000,
		interval:    robotInterval,
		burst:       5,
		signRequest: signDingTalk,
		classify:    dingTalk.classify,
	},
	"wecom": {
		envelope:     robotText,
		sanitizer:    tagSanitizer,
		digestBytes:  2000,
		maxTextBytes: 2048,
		interval:     robotInterval,
		burst:        5,
		classify:     weCom.classify,
	},
	"feishu": {
		envelope:     feishuText,
		sanitizer:    tagSanitizer,
		digestBytes:  3000, // Escaping in JSON turns a byte into at most six, which still fits maxBodyBytes.
		maxBodyBytes: 20_000,
		interval:     650 * time.Millisecond, // It allows 5 a second and 100 a minute.
		burst:        3,
		signBody:     signFeishu,
		classify:     feishu.classify,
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
	text := d.sanitizer.Replace(notify.Clip(m.Text(), d.digestBytes))
	if d.maxTextBytes > 0 && len(text) > d.maxTextBytes {
		// Clipping a digest would drop whole alerts. Refusing it makes the outbox send them one by one.
		if len(m) > 1 {
			return nil, errors.New("the digest is too long")
		}
		text = notify.Clip(text, d.maxTextBytes)
	}
	return json.Marshal(d.envelope(text))
}

// body renders and signs a message. An error means that the message can never be sent.
func (c *config) body(m notify.Message) ([]byte, error) {
	render := c.dialect.body
	if c.template != nil {
		render = c.template.render
	}
	body, err := render(m)
	if err != nil {
		return nil, err
	}
	if c.Secret != "" && c.dialect.signBody != nil {
		body, err = c.dialect.signBody(body, c.Secret)
		if err != nil {
			return nil, err
		}
	}
	if limit := c.dialect.maxBodyBytes; limit > 0 && len(body) > limit {
		return nil, fmt.Errorf("its body has %d bytes, and the service takes no more than %d", len(body), limit)
	}
	return body, nil
}
