package file

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/csvrows"
	"github.com/rollcall-agent/rollcall/plugins/sdk/lineproto"
)

const (
	formatJSON   = "jsonl"
	formatCSV    = "csv"
	formatInflux = "influx"
)

type encoder struct {
	format string
	text   []byte
	lines  lineproto.Encoder
}

// encode returns the batch as text, which is good until the next call.
func (e *encoder) encode(b *sdk.Batch) []byte {
	e.text = e.text[:0]
	switch e.format {
	case formatCSV:
		table := bytes.NewBuffer(e.text)
		w := csv.NewWriter(table)
		for i, r := range b.Records {
			if !e.refuseBlock(b, i) {
				_ = w.WriteAll(csvrows.Rows(r)) // a bytes.Buffer takes anything
			}
		}
		e.text = table.Bytes()
	case formatInflux:
		for i, r := range b.Records {
			if e.refuseBlock(b, i) {
				continue
			}
			e.lines.Reset()
			if err := e.lines.Add(r); err != nil {
				b.Refuse(i, err.Error())
				e.text = append(r.AppendJSON(fmt.Appendf(e.text, "# refused: %v: ", err)), '\n')
			}
			e.text = append(e.text, e.lines.Text...)
		}
	default:
		for _, r := range b.Records {
			e.text = append(r.AppendJSON(e.text), '\n')
		}
	}
	return e.text
}

// refuseBlock is for the formats that file everything under a time, which a sample does not have.
func (e *encoder) refuseBlock(b *sdk.Batch, i int) bool {
	isBlock := b.Records[i].Kind() == sdk.KindBlock
	if isBlock {
		b.Refuse(i, fmt.Sprintf(`the format %q cannot hold a block; use format = "jsonl", or take "block" out of kinds`, e.format))
	}
	return isBlock
}

// header returns what a file starts with, if anything.
func header(format string) []byte {
	if format != formatCSV {
		return nil
	}
	return []byte(strings.Join(csvrows.Header(), ",") + "\n")
}

// sniffSize is more than formatOf needs.
const sniffSize = 512

// formatOf tells the three formats apart by the start of a file. Line protocol
// can start with nearly anything.
func formatOf(start []byte) string {
	start = bytes.TrimSpace(bytes.TrimPrefix(start, []byte("\uFEFF")))
	switch first, _, _ := bytes.Cut(start, []byte("\n")); {
	case bytes.Equal(bytes.TrimSpace(first), bytes.TrimSpace(header(formatCSV))):
		return formatCSV
	case bytes.HasPrefix(first, []byte(`{"`)):
		return formatJSON
	case len(first) == 0:
		return ""
	}
	return formatInflux
}
