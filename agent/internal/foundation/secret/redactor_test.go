package secret

import "testing"

func TestRedact(t *testing.T) {
	const m = Mask
	r := NewRedactor(
		[]string{"p@ss word", "ab", "admin", "postgres://db/plant", "first-line\r\n  second-line"},
		[]string{"hunter2-key-0123", "key-0123-overlap", "1", "502", "4839", "plant", "密码是这个"})
	for message, want := range map[string]string{
		"nothing to hide":                  "nothing to hide",
		"--key=hunter2-key-0123x":          "--key=" + m + "x",
		"p@ss word, p%40ss+word":           m + ", " + m,
		`about "ab"`:                       "about " + m,
		"xadminx":                          "x" + m + "x",
		"err  second-line":                 "err  " + m,
		`"first-line\r\n  second-line"`:    m,
		"hunter2-key-0123-overlap, and on": m + ", and on",

		// What is short and ordinary mangles no message.
		`exit status 1: HTTP 502, "1"`: `exit status 1: HTTP 502, "1"`,
		"after 148390 ms":              "after 148390 ms",
		"the plants are transplanted":  "the plants are transplanted",
		"pin=4839 密码plant":             "pin=" + m + " 密码" + m,

		// A plugin can cut a message before the agent sees it.
		"it said hunt… and more":    "it said " + m + "… and more",
		"it said hunter2-k\nnext":   "it said " + m + "\nnext",
		"it said hunter2-key-01":    "it said " + m,
		"it said 密码是…":              "it said " + m + "…",
		"go and hunt":               "go and hunt",
		"the user is postgres":      "the user is postgres",
		"it must begin postgres://": "it must begin postgres://",
	} {
		if got := r.Redact(message); got != want {
			t.Errorf("%q becomes %q, want %q", message, got, want)
		}
	}
}

// The parser of a script's output quotes what it takes for a key, which ends at a space, a comma or an equals sign.
func TestRedactTheStartOfASecretThatAParserQuotes(t *testing.T) {
	r := NewRedactor(nil, []string{"Xk29fjq0Lm,7", "p@ss w0rd", "c2VjcmV0MTIzNDU=", "level-key-17"})
	for message, want := range map[string]string{
		`field key "Xk29fjq0Lm", found ','`: `field key "` + Mask + `", found ','`,
		`field key "p@ss", found ' '`:       `field key "` + Mask + `", found ' '`,
		`after tag key "c2VjcmV0MTIzNDU"`:   `after tag key "` + Mask + `"`,
		`the field "level" is missing`:      `the field "level" is missing`,
	} {
		if got := r.Redact(message); got != want {
			t.Errorf("%q becomes %q, want %q", message, got, want)
		}
	}
}
