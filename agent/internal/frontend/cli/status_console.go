package cli

import (
	"fmt"
	"io"
	"net/url"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/credentials"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// printConsole says where the running agent's console is, and how to get in.
func printConsole(w io.Writer, vitals api.Vitals) {
	if vitals.Console == "" {
		return
	}
	printConsoleAddress(w, vitals)
	if vitals.Fingerprint != "" {
		fmt.Fprintf(w, "Its certificate has the SHA-256 fingerprint %s.\n", vitals.Fingerprint)
	}
	if vitals.AuthorityFile != "" {
		fmt.Fprintf(w, "Programs such as curl and Prometheus must trust %s\n", vitals.AuthorityFile)
	}
}

func printConsoleAddress(w io.Writer, vitals api.Vitals) {
	if vitals.TokenFile == "" {
		fmt.Fprintf(w, "Its console is at %s\n", vitals.Console)
		return
	}
	link, err := signInLink(vitals)
	if err != nil {
		fmt.Fprintf(w, "Its console is at %s\n", vitals.Console)
		fmt.Fprintf(w, "There is no link to sign in with until the agent is restarted: %v\n", err)
		return
	}
	fmt.Fprintf(w, "Its console is at %s\nThat link signs a browser in, so keep it to yourself.\n", link)
}

// signInLink returns an address of the console that signs a browser in. The token is in the URL's fragment, which a
// browser never sends. It is read from the token file, so only a user who can read that file gets the link.
func signInLink(vitals api.Vitals) (string, error) {
	token, err := credentials.ReadToken(vitals.TokenFile)
	if err != nil {
		return "", err
	}
	return vitals.Console + "/#token=" + url.QueryEscape(token), nil
}
