package webhook

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/alerttest"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

const (
	feishuTemplate = `{"msg_type": "text", "content": {"text": "{{.Text}}"}}`
	feishuSuccess  = `{"StatusCode":0,"StatusMessage":"success","code":0,"data":{},"msg":"success"}`
	// No request leaves the test, since open replaces the transport.
	feishuURL = "https://open.feishu.cn/open-apis/bot/v2/hook/" + token
)

func TestNoKnownFailureCountsAsSent(t *testing.T) {
	failures := []struct {
		status     int
		body, want string
	}{
		{200, `{"code":19024,"msg":"Key Words Not Found"}`, "19024"},
		{200, `{"code":19021}`, "19021"},
		{200, `{"code":19022,"msg":"Ip Not Allowed"}`, "19022"},
		{200, `{"code":19001,"data":{},"msg":"param invalid: incoming webhook access token invalid"}`, "19001"},
		{200, `{"code":9499,"msg":"Bad Request","data":{}}`, "9499"},
		{200, `{"code":11232,"msg":"frequency limited"}`, "11232"},
		{400, `{"code":11232,"msg":"frequency limited"}`, "11232"},
		{200, `{"errcode":660026,"errmsg":"sending too many messages per minute"}`, "660026"},
		{200, `{"errcode":"310000","errmsg":"keywords not in content"}`, "310000"},
		{200, `{"errcode":93000,"errmsg":"invalid webhook url"}`, "93000"},
		{200, `{"ok":false,"error":"not_authed"}`, "not_authed"},
		{200, `Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 429`, "429"},
	}
	for _, template := range []string{"", feishuTemplate} {
		for _, failure := range failures {
			w, r := open(t, keys{"template": template})
			r.status = failure.status
			r.body = failure.body
			_, err := w.Try(alerttest.Alerts(1)...)
			if err == nil || !strings.Contains(err.Error(), failure.want) {
				t.Errorf("with the template %q, %s gives %v", template, failure.body, err)
			}
		}
	}
}

func TestAReceiversOwnSuccessCountsAsSent(t *testing.T) {
	for _, body := range []string{
		"", "ok", "[1]", "<html>", feishuSuccess, `{"ok":true}`, `{"errcode":0}`, `{"errcode":200}`, `{"code":"queued"}`,
		`{"code":200,"msg":"success"}`, `{"code":1,"msg":"ok"}`, `{"code":10000,"msg":"Success"}`, `{"code":20000,"msg":"ok"}`,
	} {
		w, r := open(t, nil)
		r.body = body
		refused, err := w.Try(alerttest.Alerts(1)...)
		if err != nil || len(refused) > 0 {
			t.Errorf("%s gives %v, %v", body, refused, err)
		}
	}
}

func TestATemplateForFeishusOwnHostNeedsItsSuccessCode(t *testing.T) {
	w, r := open(t, keys{"url": feishuURL, "template": feishuTemplate})
	r.body = `{"code":7,"msg":"a code that no list has"}`
	w.Waits("error 7", alerttest.Alerts(1)...)
	r.body = feishuSuccess
	w.Store(alerttest.Alerts(1)...)

	err := outputtest.Configure(&output{}, keys{"url": feishuURL})
	if err == nil || !strings.Contains(err.Error(), `format = "feishu"`) {
		t.Errorf("an event's own JSON, which Feishu cannot read, gives %v", err)
	}
}

func TestThrottlingPausesTheOutput(t *testing.T) {
	for _, c := range []struct{ format, throttled, success string }{
		{"dingtalk", `{"errcode":660026}`, robotSuccess},
		{"json", `{"errcode":660026}`, robotSuccess},
		{"json", `{"code":11232}`, feishuSuccess},
	} {
		synctest.Test(t, func(t *testing.T) {
			w, r := open(t, keys{"format": c.format})
			r.body = c.throttled
			w.Waits("answered", alerttest.Alerts(1)...)
			r.body = c.success
			time.Sleep(30 * time.Second)
			w.Waits("pause", alerttest.Alerts(1)...)
			time.Sleep(30 * time.Second)
			w.Store(alerttest.Alerts(1)...)
			if len(r.requests) != 2 {
				t.Errorf("%+v: %d requests", c, len(r.requests))
			}
		})
	}
}

func TestADigestLosesNoAlertToWeComsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var alerts []sdk.Record
		for n := range 10 {
			alerts = append(alerts, alerttest.Alert(n, "firing", strings.Repeat("<", 100)+" end."))
		}
		w, r := open(t, keys{"format": "wecom"})
		w.Store(alerts...)
		delivered := 0
		for _, request := range r.requests {
			delivered += strings.Count(request.body, " end.")
		}
		if delivered != len(alerts) {
			t.Errorf("%d of %d alerts were told", delivered, len(alerts))
		}
	})
}

type feishuMessage struct {
	Timestamp, Sign string
	Type            string `json:"msg_type"`
	Content         struct{ Text string }
}

func TestFeishuGetsSignedTextWithNoMention(t *testing.T) {
	for _, template := range []string{"", feishuTemplate} {
		synctest.Test(t, func(t *testing.T) {
			w, r := open(t, keys{"format": "feishu", "secret": "demo", "template": template})
			r.body = feishuSuccess
			w.Store(alerttest.Alert(0, "firing", `<at user_id="all">all</at>`))
			got := decode[feishuMessage](t, r.requests[0].body)
			// The signature is what openssl gives for an empty text and the key "946684800\ndemo".
			if got.Timestamp != "946684800" || got.Sign != "4MLVZ1SoR/FDgZXYmy61X8QmFY086PAYiT1gDSyCXI4=" {
				t.Errorf("the signature is %q at %q", got.Sign, got.Timestamp)
			}
			if got.Type != "text" ||
				!strings.HasPrefix(got.Content.Text, `[Rollcall plant] CRITICAL: ‹at user_id="all">all‹/at>`) {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestWhatFeishusAnswerMeans(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, `{"code":19021,"msg":"sign match fail"}`, "error 19021: sign match fail; check secret"},
		{200, `{"code":19024,"msg":"Key Words Not Found"}`, `the keyword "Rollcall"`},
		{400, `{"code":9499,"msg":"Bad Request"}`, "error 9499"},
		{200, `{}`, "not the robot's answer"},
		{http.StatusBadGateway, feishuSuccess, "502"},
	} {
		w, r := open(t, keys{"format": "feishu"})
		r.status = c.status
		r.body = c.body
		w.Waits(c.want, alerttest.Alerts(1)...)
	}
}

func TestFeishuGetsAtMost5ASecondAnd100AMinuteOf20kB(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, r := open(t, keys{"format": "feishu", "secret": "demo"})
		r.body = feishuSuccess
		long := alerttest.Alert(0, "firing", "long")
		for _, tag := range []string{"a", "b", "c", "d", "e", "f"} {
			long.Fields["tag_"+tag] = sdk.StringValue(strings.Repeat("&", 1000)) // six bytes each in JSON
		}
		for range 150 {
			w.Store(long)
		}
		for i, request := range r.requests {
			if len(request.body) > 20_000 {
				t.Fatalf("request %d has %d bytes", i, len(request.body))
			}
			if i >= 5 && request.at.Sub(r.requests[i-5].at) <= time.Second {
				t.Fatalf("request %d is the sixth in a second", i)
			}
			if i >= 100 && request.at.Sub(r.requests[i-100].at) <= time.Minute {
				t.Fatalf("request %d is the 101st in a minute", i)
			}
		}

		// Feishu would call it a bad request at every attempt, and hold up the alerts behind it.
		w, _ = open(t, keys{"format": "feishu", "template": feishuTemplate})
		w.Refuses([]sdk.Record{long}, "takes no more than 20000", 0)
	})
}
