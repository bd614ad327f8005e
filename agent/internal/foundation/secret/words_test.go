package secret

import "testing"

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
