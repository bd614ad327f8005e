package fleet

import "testing"

func TestOnlyAContactThatWasSignedWithTheTokenGetsIt(t *testing.T) {
	const token = "the-token-of-the-fleet"
	signed := contact{URL: "https://north:8470", Certificate: "aa"}.signed("north", token)
	if got, err := signed.credential("north", token); got != token || err != nil {
		t.Errorf("the member gets %q, %v", got, err)
	}

	for name, c := range map[string]contact{
		"no signature":        {URL: signed.URL, Certificate: signed.Certificate, Key: "key"},
		"another address":     {URL: "https://other:8470", Certificate: signed.Certificate, Signature: signed.Signature},
		"no TLS":              {URL: "http://north:8470", Certificate: signed.Certificate, Signature: signed.Signature},
		"another certificate": {URL: signed.URL, Certificate: "bb", Signature: signed.Signature},
		"another token":       signed.signed("north", "another-token"),
		"another member":      signed.signed("south", token),
	} {
		if got, err := c.credential("north", token); got != "" || err == nil {
			t.Errorf("a contact with %s gets %q, %v", name, got, err)
		}
	}
}
