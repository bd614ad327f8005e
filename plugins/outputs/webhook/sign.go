package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

func hmacSHA256(key string, text []byte) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write(text)
	return h.Sum(nil)
}

func signHeader(req *http.Request, body []byte, secret string) {
	req.Header.Set("Rollcall-Signature", "sha256="+hex.EncodeToString(hmacSHA256(secret, body)))
}

// signDingTalk signs the time of the request, which must be within an hour of the service's.
func signDingTalk(req *http.Request, _ []byte, secret string) {
	now := strconv.FormatInt(time.Now().UnixMilli(), 10)
	signature := url.Values{
		"timestamp": {now},
		"sign":      {base64.StdEncoding.EncodeToString(hmacSHA256(secret, []byte(now+"\n"+secret)))},
	}
	req.URL.RawQuery = strings.TrimPrefix(req.URL.RawQuery+"&"+signature.Encode(), "&")
}

// signFeishu adds the time, which must be within an hour of the service's, and its
// signature to the body. The time and the secret are the key, and the signed text is empty.
func signFeishu(body []byte, secret string) ([]byte, error) {
	var object map[string]json.RawMessage
	err := json.Unmarshal(body, &object)
	if err != nil || object == nil {
		return nil, errors.New("the signature goes in the body, so the template must make a JSON object")
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	signature := base64.StdEncoding.EncodeToString(hmacSHA256(now+"\n"+secret, nil))
	object["timestamp"] = json.RawMessage(strconv.Quote(now))
	object["sign"] = json.RawMessage(strconv.Quote(signature))
	return json.Marshal(object)
}
