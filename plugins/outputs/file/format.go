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

// encode returns the batch as text, which is valid until the next call.
func (e *encoder) encode(b *sdk.Batch) []byte {
	e.text = e.text[:0]
	switch e.format {
	case formatCSV:
		e.appendCSV(b)
	case formatInflux:
		e.appendLineProtocol(b)
	default:
		for _, record := range b.Records {
			e.appendJSONLine(record)
		}
	}
	return e.text
}

func (e *encoder) appendJSONLine(record sdk.Record) {
	e.text = record.AppendJSON(e.text)
	e.text = append(e.text, '\n')
}

func (e *encoder) appendCSV(b *sdk.Batch) {
	table := bytes.NewBuffer(e.text)
	w := csv.NewWriter(table)
	for i, record := range b.Records {
		if record.Kind() == sdk.KindBlock {
			e.refuseBlock(b, i)
			continue
		}
		_ = w.WriteAll(csvrows.Rows(record)) // A bytes.Buffer never fails.
	}
	e.text = table.Bytes()
}

// appendLineProtocol keeps a record that line protocol cannot carry as JSON in a comment.
func (e *encoder) appendLineProtocol(b *sdk.Batch) {
	for i, record := range b.Records {
		if record.Kind() == sdk.KindBlock {
			e.refuseBlock(b, i)
			continue
		}
		e.lines.Reset()
		if err := e.lines.Add(record); err != nil {
			b.Refuse(i, err.Error())
			e.text = fmt.Appendf(e.text, "# refused: %v: ", err)
			e.appendJSONLine(record)
			continue
		}
		e.text = append(e.text, e.lines.Text...)
	}
}

// refuseBlock refuses a block in the formats that key every row by time, which a block's samples do not have.
func (e *encoder) refuseBlock(b *sdk.Batch, i int) {
	b.Refuse(i, fmt.Sprintf(`the format %q cannot hold a block; use format = "jsonl", or take "block" out of kinds`, e.format))
}

// header returns what a file starts with, if anything.
func header(format string) []byte {
	if format != formatCSV {
		return nil
	}
	return []byte(strings.Join(csvrows.Header(), ",") + "\n")
}

// formatPrefixBytes is how much of a file is read to detect its format.
const formatPrefixBytes = 512

// formatOf tells the three formats apart by the start of a file. Line protocol
// can start with nearly anything.
func formatOf(start []byte) string {
	start = bytes.TrimSpace(bytes.TrimPrefix(start, []byte("\uFEFF")))
	first, _, _ := bytes.Cut(start, []byte("\n"))
	switch {
	case bytes.Equal(bytes.TrimSpace(first), bytes.TrimSpace(header(formatCSV))):
		return formatCSV
	case bytes.HasPrefix(first, []byte(`{"`)):
		return formatJSON
	case len(first) == 0:
		return ""
	}
	return formatInflux
}
