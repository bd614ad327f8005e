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

func TestRedactEachFormOfASecret(t *testing.T) {
	const m = Mask
	tests := []struct {
		name          string
		secrets       []string
		message, want string
	}{
		{"in a connection string", InURL("postgres://me:p%40ssw@db/plant"), "dial postgres://me:p%40ssw@db/plant", "dial postgres://me:" + m + "@db/plant"},
		{"in a string of keywords", InURL("postgres://me:p%40ssw@db/plant"), "user=me password=p@ssw host=db", "user=me password=" + m + " host=db"},
		{"escaped for a query", []string{"a b&c/d"}, "GET /write?p=a+b%26c%2Fd&db=x", "GET /write?p=" + m + "&db=x"},
		{"escaped for a path", []string{"a b&c/d"}, "POST /hook/a%20b&c%2Fd: 404", "POST /hook/" + m + ": 404"},
		{"quoted on its own", []string{`a"b\c`}, `bad token "a\"b\\c"`, "bad token " + m},
		{"quoted within a text", []string{`a"b\c`}, `bad header "Token a\"b\\c"`, `bad header "Token ` + m + `"`},
		{"each time that it occurs", []string{"hunter2"}, "hunter2 hunter2hunter2", m + " " + m + m},
		{"within a longer one", []string{"hunter2", "my-hunter2-key"}, "got my-hunter2-key.", "got " + m + "."},
		{"at the start of a longer one", []string{"hunter2", "hunter2-key"}, "got hunter2-key.", "got " + m + "."},
		{"overlapping another", []string{"abcd1234", "1234wxyz"}, "got abcd1234wxyz.", "got " + m + "."},
		{"overlapping itself", []string{"abab"}, "got ababab.", "got " + m + "."},
		{"short, and in quotes", []string{"7"}, `the pin "7" is wrong`, "the pin " + m + " is wrong"},
		{"of the least length", []string{"8841"}, "pin 8841", "pin " + m},

		{"short, within a word", []string{"err"}, "error: err", "error: err"},
		{"empty", []string{""}, `the key "" is wrong`, `the key "" is wrong`},
		{"in another letter case", []string{"hunter2"}, "HUNTER2", "HUNTER2"},
		{"only begun", []string{"hunter2-key-0123"}, "the hunter is out", "the hunter is out"},
		{"as the scheme of another URL", []string{"https://hooks.example/T0"}, "cannot reach https://…", "cannot reach https://…"},
		{"with none to mask", nil, "hunter2", "hunter2"},
	}
	for _, test := range tests {
		if got := NewRedactor(test.secrets, nil).Redact(test.message); got != test.want {
			t.Errorf("%s: %q becomes %q, want %q", test.name, test.message, got, test.want)
		}
	}
}

func TestANilRedactorMasksNothing(t *testing.T) {
	var r *Redactor
	if got := r.Redact("hunter2"); got != "hunter2" {
		t.Errorf("got %q", got)
	}
}
