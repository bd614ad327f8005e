package influxdb

import (
	"io"
	"net/http"
	"testing"
)

func TestABodyThatIsStillBeingReadIsNotOverwritten(t *testing.T) {
	c := &client{}
	req := &http.Request{}
	c.setBody(req, c.joinLines([]line{{text: []byte("first\n")}}))

	second := c.joinLines([]line{{text: []byte("other\n")}})

	text, err := io.ReadAll(req.Body)
	if err != nil || string(text) != "first\n" {
		t.Errorf("the first body is now %q, %v", text, err)
	}
	if err := req.Body.Close(); err != nil {
		t.Fatal(err)
	}
	if third := c.joinLines([]line{{text: []byte("third\n")}}); &third[0] != &second[0] {
		t.Error("the memory is not used again once every body is closed")
	}
}
