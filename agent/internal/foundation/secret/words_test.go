package secret

import (
	"slices"
	"testing"
)

func TestTheWordsOfAPassphraseAreMaskedWithoutGarblingAMessage(t *testing.T) {
	const m = Mask
	r := NewRedactor(nil, CommandWords(`horse with exit status 'blue sky' s3\cr"e"t secret`))
	for message, want := range map[string]string{
		"probe ended with exit status 1: no horse": "probe ended with exit status 1: no " + m,
		"wrong password: status":                   "wrong password: " + m,
		"user=with, pass=exit":                     "user=" + m + ", pass=" + m,
		"got blue sky and s3cret":                  "got " + m + " and " + m,
		"the secret is out":                        "the " + m + " is out",
		"200 horsepower without load":              "200 horsepower without load",
	} {
		if got := r.Redact(message); got != want {
			t.Errorf("%q becomes %q, want %q", message, got, want)
		}
	}
}

func TestCommandWordsHoldEachArgumentThatATextCanBecome(t *testing.T) {
	for text, want := range map[string][]string{
		`/opt/probe --key 'blue sky'`: {"/opt/probe", "probe", "--key", "blue sky", "blue", "sky"},
		`s3\cr"e"t`:                   {"s3cret", `s3\cr"e"t`},
		`it's open`:                   {"it's", "its", "open"},
	} {
		got := CommandWords(text)
		for _, word := range want {
			if !slices.Contains(got, word) {
				t.Errorf("%s gives %q, which lacks %q", text, got, word)
			}
		}
	}
}

func TestWordAround(t *testing.T) {
	for _, c := range []struct{ setting, text, want string }{
		{"login -pblue now", "blue", "pblue"},
		{"id=0048391;", "4839", "0048391"},
		{"pin4839", "4839", "4839"},
		{"login blue", "blue", "blue"},
		// These are masked everywhere, or nowhere.
		{"-phunter2", "hunter2", "hunter2"},
		{"-pab", "ab", "ab"},
		{"login", "blue", "blue"},
	} {
		if got := WordAround(c.setting, c.text); got != c.want {
			t.Errorf("%q in %q: got %q, want %q", c.text, c.setting, got, c.want)
		}
	}
}
