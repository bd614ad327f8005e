package summary

import "encoding/binary"

// appendItem appends some bytes behind their length.
func appendItem(data, item []byte) []byte {
	return append(binary.AppendUvarint(data, uint64(len(item))), item...)
}

// appendText appends how many of a text's first bytes are those of the text before, and then the rest as an item.
func appendText(data []byte, text, previous string) []byte {
	shared := 0
	for shared < min(len(text), len(previous)) && text[shared] == previous[shared] {
		shared++
	}
	data = binary.AppendUvarint(data, uint64(shared))
	data = binary.AppendUvarint(data, uint64(len(text)-shared))
	return append(data, text[shared:]...)
}

// itemReader reads varints, items and texts, and copies no more than it must. After a failure it returns zeros.
type itemReader struct {
	rest   []byte
	failed bool
}

func (d *itemReader) fail() {
	d.rest = nil
	d.failed = true
}

func (d *itemReader) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *itemReader) item() []byte {
	length := d.number()
	if length > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	item := d.rest[:length]
	d.rest = d.rest[length:]
	return item
}

// text turns the text before into the next one.
func (d *itemReader) text(previous []byte) []byte {
	shared := d.number()
	if shared > uint64(len(previous)) {
		d.fail()
		return nil
	}
	return append(previous[:shared], d.item()...)
}
