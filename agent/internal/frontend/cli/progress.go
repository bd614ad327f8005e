package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// progress shows how far a long job has come: as a bar on a terminal, and
// elsewhere as a line every few seconds. A short job shows nothing.
type progress struct {
	out      io.Writer
	what     string
	terminal bool
	next     time.Time
	shown    bool
}

func (s *session) progress(what string) *progress {
	file, ok := s.stderr.(*os.File)
	return &progress{
		out:      s.stderr,
		what:     what,
		terminal: ok && term.IsTerminal(int(file.Fd())),
		next:     time.Now().Add(300 * time.Millisecond),
	}
}

func (p *progress) set(done, total int64) {
	const width = 30
	if now := time.Now(); total > 0 && now.After(p.next) {
		share := float64(min(done, total)) / float64(total)
		p.shown = true
		p.next = now.Add(3 * time.Second)
		if !p.terminal {
			fmt.Fprintf(p.out, "%s: %.0f %%\n", p.what, 100*share)
			return
		}
		p.next = now.Add(100 * time.Millisecond)
		fmt.Fprintf(p.out, "\r%s [%-*s] %3.0f %%", p.what, width, strings.Repeat("#", int(share*width)), 100*share)
	}
}

func (p *progress) end() {
	if p.shown && p.terminal {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
