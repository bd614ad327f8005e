package mongodb

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// blockEncoder appends a block's samples as BSON bytes, in memory that it keeps.
// Through reflection, rows cost several times as much.
type blockEncoder struct {
	buffer  []byte
	columns [][]float64 // each channel's values, and then the positions
}

func (e *blockEncoder) reset() { e.buffer = e.buffer[:0] }

// encode returns the block's document, which is valid until the next reset.
func (e *blockEncoder) encode(block *sdk.Block, packed bool) (bson.Raw, error) {
	fields, err := bson.Marshal(blockFields(block, packed))
	if err != nil {
		return nil, err
	}
	// The fields are copied without the byte that ends their document, so that the data can follow.
	// The encoder keeps b only once the document is known to fit.
	start := len(e.buffer)
	b := e.buffer
	b = append(b, fields[:len(fields)-1]...)
	if packed {
		b = bsoncore.AppendBinaryElement(b, "data", bson.TypeBinaryGeneric, block.Data)
	} else {
		b = appendRows(b, e.columnsOf(block))
	}
	b = endDocument(b, start)
	if size := len(b) - start; size > maxDocumentBytes {
		if packed {
			return nil, tooLargeError(size)
		}
		return nil, fmt.Errorf("%w; set block_layout = %q", tooLargeError(size), layoutPacked)
	}
	e.buffer = b
	return b[start:], nil
}

func startField(unit string) string { return fieldName("start_" + unit) }

// blockFields returns all but the data.
func blockFields(block *sdk.Block, packed bool) bson.D {
	run := block.Run
	axis := run.Axis
	id := documentID(run.Site, run.Input, run.ID, strconv.FormatInt(block.First, 10))

	d := newDocument(id, run.Site, run.Input)
	d = with(d, "run", run.ID)
	d = with(d, "first_sample", block.First)
	d = with(d, "count", block.Count())
	d = with(d, startField(axis.Unit), axis.Position(block.First))
	d = with(d, fieldName("end_"+axis.Unit), axis.Position(block.End()-1))
	d = with(d, "created_at", block.Time)
	d = with(d, "status", int64(block.Status))
	d = with(d, "tags", tagFields(run.Tags))
	if run.LossUndetectable {
		d = with(d, "loss_undetectable", true)
	}
	d = with(d, "axis", axisFields(axis))
	d = with(d, "channels", channelList(run.Channels, packed))

	if !packed {
		return with(d, "layout", layoutRows)
	}
	d = with(d, "layout", layoutPacked)
	d = with(d, "encoding", run.Encoding.String())
	return with(d, "byte_order", "little")
}

func axisFields(axis sdk.Axis) bson.D {
	d := nameAndUnit(axis.Name, axis.Unit)
	d = with(d, "start", axis.Start)
	return with(d, "step", axis.Step)
}

func channelList(channels []sdk.Channel, packed bool) bson.A {
	list := make(bson.A, len(channels))
	for i, channel := range channels {
		d := nameAndUnit(channel.Name, channel.Unit)
		// Rows are scaled already, and a scale beside them would invite scaling them twice.
		if packed {
			d = with(d, "scale", channel.Scale)
			d = with(d, "offset", channel.Offset)
		}
		list[i] = d
	}
	return list
}

func nameAndUnit(name, unit string) bson.D {
	d := bson.D{{Key: "name", Value: name}}
	return withText(d, "unit", unit)
}

func (e *blockEncoder) columnsOf(block *sdk.Block) [][]float64 {
	channels := len(block.Run.Channels)
	for len(e.columns) <= channels {
		e.columns = append(e.columns, nil)
	}
	for c := range channels {
		e.columns[c] = block.Values(c, e.columns[c][:0])
	}
	e.columns[channels] = block.Positions(e.columns[channels][:0])
	return e.columns[:channels+1]
}

// appendRows appends the field `data`. In BSON an array is a document whose
// keys count from "0", so all rows have the same bytes but for their numbers.
func appendRows(b []byte, columns [][]float64) []byte {
	const doubleBytes = 8
	_, blankRow := bsoncore.AppendArrayStart(nil)
	offsets := make([]int, len(columns))
	for c := range columns {
		blankRow = bsoncore.AppendDoubleElement(blankRow, strconv.Itoa(c), 0)
		offsets[c] = len(blankRow) - doubleBytes
	}
	blankRow = endDocument(blankRow, 0)

	start, b := bsoncore.AppendArrayElementStart(b, "data")
	for i := range columns[0] {
		// An element is its type, its key with a NUL after it, and its value.
		b = append(b, byte(bson.TypeArray))
		b = strconv.AppendInt(b, int64(i), 10)
		b = append(b, 0)
		rowStart := len(b)
		b = append(b, blankRow...)
		for c, offset := range offsets {
			binary.LittleEndian.PutUint64(b[rowStart+offset:], math.Float64bits(columns[c][i]))
		}
	}
	return endDocument(b, int(start))
}

// endDocument closes the document or array that begins at start.
func endDocument(b []byte, start int) []byte {
	b = append(b, 0)
	binary.LittleEndian.PutUint32(b[start:], uint32(len(b)-start))
	return b
}
