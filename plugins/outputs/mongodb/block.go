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

// encode returns the block's document, which is good until the next reset.
func (e *blockEncoder) encode(k *sdk.Block, packed bool) (bson.Raw, error) {
	fields, err := bson.Marshal(blockFields(k, packed))
	if err != nil {
		return nil, err
	}
	start := len(e.buffer)
	b := append(e.buffer, fields[:len(fields)-1]...) //nolint:gocritic // b is kept once it is known to fit
	if packed {
		b = bsoncore.AppendBinaryElement(b, "data", bson.TypeBinaryGeneric, k.Data)
	} else {
		b = appendRows(b, e.columnsOf(k))
	}
	b = endDocument(b, start)
	switch size := len(b) - start; {
	case size > maxDocument && packed:
		return nil, tooLarge(size)
	case size > maxDocument:
		return nil, fmt.Errorf("%w; set block_layout = %q", tooLarge(size), layoutPacked)
	}
	e.buffer = b
	return b[start:], nil
}

func startField(unit string) string { return fieldName("start_" + unit) }

// blockFields returns all but the data.
func blockFields(k *sdk.Block, packed bool) bson.D {
	run := k.Run
	axis := k.Run.Axis
	d := head(key(run.Site, run.Input, run.ID, strconv.FormatInt(k.First, 10)), run.Site, run.Input)
	d = with(with(with(d, "run", run.ID), "first_sample", k.First), "count", k.Count())
	d = with(d, startField(axis.Unit), axis.Position(k.First))
	d = with(d, fieldName("end_"+axis.Unit), axis.Position(k.End()-1))
	d = with(with(with(d, "created_at", k.Time), "status", int64(k.Status)), "tags", tags(run.Tags))
	if run.LossUndetectable {
		d = with(d, "loss_undetectable", true)
	}
	d = with(d, "axis", with(with(named(axis.Name, axis.Unit), "start", axis.Start), "step", axis.Step))
	channels := make(bson.A, len(run.Channels))
	for i, c := range run.Channels {
		channel := named(c.Name, c.Unit)
		if packed { // beside rows, a scale would invite scaling them twice
			channel = with(with(channel, "scale", c.Scale), "offset", c.Offset)
		}
		channels[i] = channel
	}
	d = with(d, "channels", channels)
	if packed {
		return with(with(with(d, "layout", layoutPacked), "encoding", run.Encoding.String()), "byte_order", "little")
	}
	return with(d, "layout", layoutRows)
}

func named(name, unit string) bson.D { return withText(with(nil, "name", name), "unit", unit) }

func (e *blockEncoder) columnsOf(k *sdk.Block) [][]float64 {
	channels := len(k.Run.Channels)
	for len(e.columns) <= channels {
		e.columns = append(e.columns, nil)
	}
	for c := range channels {
		e.columns[c] = k.Values(c, e.columns[c][:0])
	}
	e.columns[channels] = k.Positions(e.columns[channels][:0])
	return e.columns[:channels+1]
}

// appendRows appends the field `data`. In BSON an array is a document whose
// keys count from "0", so all rows have the same bytes but for their numbers.
func appendRows(b []byte, columns [][]float64) []byte {
	_, row := bsoncore.AppendArrayStart(nil)
	places := make([]int, len(columns))
	for c := range columns {
		row = bsoncore.AppendDoubleElement(row, strconv.Itoa(c), 0)
		places[c] = len(row) - 8
	}
	row = endDocument(row, 0)

	start, b := bsoncore.AppendArrayElementStart(b, "data")
	for i := range columns[0] {
		b = append(strconv.AppendInt(append(b, byte(bson.TypeArray)), int64(i), 10), 0)
		at := len(b)
		b = append(b, row...)
		for c, place := range places {
			binary.LittleEndian.PutUint64(b[at+place:], math.Float64bits(columns[c][i]))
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
