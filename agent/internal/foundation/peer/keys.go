package peer

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// Key returns the credential that peers present at [Route] to an agent whose pipeline sets no token. The key is
// published to the other members, so it gives access to no other route, and the agent's own token cannot be derived
// from it.
func Key(ownToken string) string {
	return Sign(ownToken, "rollcall member key")
}

// Sign returns a signature of text that only a holder of the secret can make.
func Sign(secret, text string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// Fingerprint identifies a certificate, by its SHA-256.
func Fingerprint(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}
