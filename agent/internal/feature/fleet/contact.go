package fleet

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
)

// Contact is how the other members reach a member's API.
type Contact struct {
	URL string `json:"url"`
	// Certificate is the [Fingerprint] of the one that it shows, if any.
	Certificate string `json:"certificate,omitempty"`
	// Signature shows that the URL and the certificate were published by a holder of
	// the fleet's token, and not by just anyone who can write to etcd.
	Signature string `json:"signature,omitempty"`
	// Key is what the others present to a member that has no token. See [Key].
	Key string `json:"key,omitempty"`
}

// Fingerprint names a certificate in a [Contact].
func Fingerprint(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}

// Key returns the credential for [Route] of a member whose pipeline sets no token.
// It is published in etcd, so it opens no other route and does not reveal ownToken.
func Key(ownToken string) string {
	return sign(ownToken, "rollcall member key")
}

// Signed returns the contact with the signature of a member that has the token.
func (c Contact) Signed(member, token string) Contact {
	c.Signature = sign(token, fmt.Sprintf("rollcall contact %q %q %q", member, c.URL, c.Certificate))
	return c
}

func sign(secret, text string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// credential returns what to present to a member. That is the token only if the member has shown that it has it too.
func (c Contact) credential(member, token string) (string, error) {
	switch {
	case token == "":
		return c.Key, nil
	case c.Signature == "":
		return "", errors.New("it has not shown that it has the fleet's token; run the same version on all members, with the same `token` in [agent]")
	case !hmac.Equal([]byte(c.Signature), []byte(c.Signed(member, token).Signature)):
		return "", errors.New("it has another token than this member; give all members the same `token` in [agent]")
	}
	return token, nil
}

// trust takes the very certificate that the member has named in etcd, and so needs no authority.
func (c Contact) trust() *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true,
		VerifyConnection: func(s tls.ConnectionState) error {
			if Fingerprint(s.PeerCertificates[0].Raw) != c.Certificate {
				return fmt.Errorf("%s shows another certificate than the member's", c.URL)
			}
			return nil
		},
	}
}
