package cli

import (
	"bufio"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/spool"
)

// maxGapBytesInMemory holds about 25,000 gaps. More go to a temporary file.
const maxGapBytesInMemory = 4 << 20

// gapSpool is a [gaps.Sink] that keeps the gaps until the totals, which come before them, have been printed.
type gapSpool struct {
	spool *spool.Spool
}

func newGapSpool() *gapSpool { return &gapSpool{spool: spool.New(maxGapBytesInMemory)} }

func (s *gapSpool) Reset() {
	s.close()
	s.spool = spool.New(maxGapBytesInMemory)
}

func (s *gapSpool) Add(_ gaps.Name, gap gaps.Gap) error { return printJSON(s.spool, gap) }

// lines returns the gaps in order, each as a line of JSON.
func (s *gapSpool) lines() (*bufio.Reader, error) {
	reader, err := s.spool.Reader()
	if err != nil {
		return nil, err
	}
	return bufio.NewReader(reader), nil
}

func (s *gapSpool) close() { s.spool.Close() }
