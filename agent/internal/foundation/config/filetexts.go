package config

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/secret"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
)

// fileTexts is what ${file:PATH} has put into settings, and messages must not show.
type fileTexts struct {
	texts    map[string]bool
	redactor *secret.Redactor // nil until a mistake needs it
}

func (f *fileTexts) add(text string) {
	if f.texts == nil {
		f.texts = map[string]bool{}
	}
	f.texts[text] = true
	f.redactor = nil
}

func (f *fileTexts) redact(message string) string {
	if f.redactor == nil {
		f.redactor = secret.NewRedactor(nil, f.list())
	}
	return f.redactor.Redact(message)
}

func (f *fileTexts) list() []string { return slices.Sorted(maps.Keys(f.texts)) }

// FileTexts returns what ${file:PATH} has put into settings. It leaves out the
// texts that serve only as names, tags and the like, which records show anyway.
func (c *Config) FileTexts() []string { return c.fileTexts.list() }

// CommandWords returns, by type of input, the arguments that the texts of files can become in its
// commands. Many are plain words, so masking them in what other plugins say would only garble that.
func (c *Config) CommandWords() map[string][]string {
	words := map[string][]string{}
	for _, in := range c.Inputs {
		words[in.Type] = append(words[in.Type], in.Settings.commandWords...)
		for _, d := range in.Devices {
			words[in.Type] = append(words[in.Type], d.Settings.commandWords...)
		}
	}
	return words
}

// commandKey matches a command line, and an argument, which can be a command line for a shell.
var commandKey = regexp.MustCompile(`^(command|args\[\d+\])$`)

// shownSetting matches the path of a name, a tag or a unit, and of a list that selects by name.
var shownSetting = regexp.MustCompile(`^(site|member|timezone|takes_over|tags\..*|parent` +
	`|(inputs|devices|points|pick|alerts|ignore_devices)\[\d+\]|(points\[\d+\]\.)?(name|unit))$`)

// noteFileTexts remembers the texts that files have given to a setting, whose whole text is expanded.
func (s *Settings) noteFileTexts(key *wire.Setting, path, expanded string, texts []string) {
	if !key.Secret && isShown(key, path, expanded) {
		return
	}
	for _, text := range texts {
		if text == "" || isPort(path, expanded, text) {
			continue
		}
		s.fileTexts.add(text)
		s.fileTexts.add(secret.WordAround(expanded, text))
		if addressKey.MatchString(path) {
			s.fileTexts.add(strings.ToLower(text)) // A plugin may print a host name in lower case.
		}
		if commandKey.MatchString(path) {
			for _, word := range secret.CommandWords(text) {
				s.commandWords = append(s.commandWords, word, secret.WordAround(expanded, word))
			}
		}
	}
}

// isShown reports whether a setting is of a kind that is never secret, such as a name or a duration. A text that is not
// a valid name, for example because it has several lines, may be from the wrong file, and so stays masked.
func isShown(s *wire.Setting, path, expanded string) bool {
	hasFixedForm := s.Type == wire.Setting_BOOLEAN || s.Type == wire.Setting_DURATION || s.Type == wire.Setting_SIZE
	if hasFixedForm || len(s.Choices) > 0 {
		return true // A text that does not fit is refused without being shown.
	}
	return shownSetting.MatchString(path) && naming.CheckText(expanded) == nil
}

var (
	// portKey matches port, server_port and environment.DB_PORT.
	portKey    = regexp.MustCompile(`(?i)(^|[._])port$`)
	addressKey = regexp.MustCompile(`(?i)(address|host|server|listen|advertise|endpoints?(\[\d+\])?)$`)
)

// isPort reports whether a number from a file is a port, and not a PIN, judging by its setting. Masking a port would
// garble every error that names its address.
func isPort(path, expanded, text string) bool {
	if _, err := strconv.ParseUint(text, 10, 16); err != nil {
		return false
	}
	if address, err := url.Parse(expanded); err == nil && address.Port() == text {
		return true
	}
	if portKey.MatchString(path) {
		return true
	}
	return addressKey.MatchString(path) && strings.HasSuffix(expanded, ":"+text)
}
