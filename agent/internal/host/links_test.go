package host

import (
	"strings"
	"testing"
)

func TestLinksThatAreMaskedStayApart(t *testing.T) {
	var c censor
	c.Hide([]string{"hunter2"})
	c.HideFileTexts([]string{"10.0.0.5", "10.0.0.6"})
	first := c.hideLink("10.0.0.5:502")
	second := c.hideLink("10.0.0.6:502")
	if first == second || strings.Contains(first+second, "10.0") {
		t.Errorf("the links are %s and %s", first, second)
	}
	if got := c.hideLink("db://me:hunter2@host"); got != "db://me:(secret)@host" {
		t.Errorf("a link with a password is %s", got)
	}
}
