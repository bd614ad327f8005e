package engine

import (
	"github.com/rollcall-agent/rollcall/agent/internal/feature/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// describeAccess adds to the vitals how clients get in, and makes the files that it names.
func (s *service) describeAccess(v *api.Vitals) {
	settings := s.current().Config.Agent
	if settings.Access.Token == "" {
		s.credentials.Token()
		v.TokenFile = s.credentials.TokenFile()
	}
	if !settings.Access.TLS {
		return
	}
	v.Fingerprint = s.fingerprint(settings)
	if settings.Access.Certificate == nil {
		v.AuthorityFile = s.credentials.AuthorityFile()
	}
}

// fingerprint returns that of the console's certificate, or "" if none can be made.
func (s *service) fingerprint(settings config.Agent) string {
	pair, err := s.credentials.Certificate(settings, nil)
	if err != nil {
		s.log.Error("the console cannot be reached", "error", err)
		return ""
	}
	return fleet.Fingerprint(pair.Certificate[0])
}

// contact says how the others reach this member, whose certificate and token can change while it runs.
func (h *share) contact(address string) func() fleet.Contact {
	return func() fleet.Contact {
		c := h.current().Config
		contact := fleet.Contact{URL: "http://" + address}
		if c.Agent.Access.TLS {
			contact.URL = "https://" + address
			contact.Certificate = h.fingerprint(c.Agent)
		}
		if c.Agent.Access.Token == "" {
			contact.Key = fleet.Key(h.credentials.Token())
			return contact
		}
		return contact.Signed(c.Fleet.Member, c.Agent.Access.Token)
	}
}
