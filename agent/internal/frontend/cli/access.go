package cli

import (
	"fmt"
	"net/url"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/credentials"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// signInLink returns an address of the console that signs a browser in. The token is in
// the fragment, which a browser sends to nobody. It is read from its file, so only a
// user who can read that gets the link.
func signInLink(v api.Vitals) (string, error) {
	token, err := credentials.ReadToken(v.TokenFile)
	if err != nil {
		return "", err
	}
	return v.Console + "/#token=" + url.QueryEscape(token), nil
}

// printConsole says where the running agent's console is, and how to get in.
func (s *session) printConsole(v api.Vitals) {
	if v.Console == "" {
		return
	}
	if v.TokenFile == "" {
		fmt.Fprintf(s.stdout, "Its console is at %s\n", v.Console)
	} else if link, err := signInLink(v); err != nil {
		fmt.Fprintf(s.stdout, "Its console is at %s\nThere is no link to sign in with until the agent is restarted: %v\n", v.Console, err)
	} else {
		fmt.Fprintf(s.stdout, "Its console is at %s\nThat link signs a browser in, so keep it to yourself.\n", link)
	}
	if v.Fingerprint != "" {
		fmt.Fprintf(s.stdout, "Its certificate has the SHA-256 fingerprint %s.\n", v.Fingerprint)
	}
	if v.AuthorityFile != "" {
		fmt.Fprintf(s.stdout, "Programs such as curl and Prometheus must trust %s\n", v.AuthorityFile)
	}
}
