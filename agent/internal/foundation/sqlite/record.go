package sqlite

// A record begins with a header that has the serial type of each value. The types between
// typeNull and typeFloat are integers. From typeFirstBlob on, even types are blobs and odd types are texts.
const (
	typeNull      = 0
	typeFloat     = 7
	typeZero      = 8
	typeOne       = 9
	typeFirstBlob = 12
)

// unsupported is the size of a type that no table of ours has: a float, or a type that SQLite reserves.
const unsupported = -1

// fixedSizes is by serial type.
var fixedSizes = [typeFirstBlob]int64{0, 1, 2, 3, 4, 6, 8, unsupported, 0, 0, unsupported, unsupported}

// maxVarintBytes is the length of the longest varint, whose last byte has 8 bits of the number where the others have 7.
const maxVarintBytes = 9

// readVarint reads SQLite's own varint, which unlike that of encoding/binary is big-endian. It returns -1 if b ends first.
func readVarint(b []byte) (n int64, rest []byte) {
	for i, digit := range b {
		if i == maxVarintBytes-1 {
			return n<<8 | int64(digit), b[maxVarintBytes:]
		}
		n = n<<7 | int64(digit&0x7F)
		if digit < 0x80 {
			return n, b[i+1:]
		}
	}
	return -1, nil
}

// decodeRecord returns nil for what is not a record, or has a value of an unsupported type.
func decodeRecord(payload []byte) []any {
	headerEnd, rest := readVarint(payload)
	typesStart := len(payload) - len(rest)
	if headerEnd < int64(typesStart) || headerEnd > int64(len(payload)) {
		return nil
	}

	var row []any
	types := payload[typesStart:headerEnd]
	body := payload[headerEnd:]
	for len(types) > 0 {
		var serialType int64
		serialType, types = readVarint(types)
		size := sizeOfType(serialType)
		if size == unsupported || size > int64(len(body)) {
			return nil
		}
		row = append(row, decodeValue(serialType, body[:size]))
		body = body[size:]
	}
	return row
}

func sizeOfType(serialType int64) int64 {
	switch {
	case serialType < 0:
		return unsupported
	case serialType < typeFirstBlob:
		return fixedSizes[serialType]
	default:
		return (serialType - typeFirstBlob) / 2
	}
}

func decodeValue(serialType int64, b []byte) any {
	switch {
	case serialType == typeNull:
		return nil
	case serialType == typeZero:
		return int64(0)
	case serialType == typeOne:
		return int64(1)
	case serialType < typeFloat:
		n := int64(int8(b[0])) // The first byte has the sign.
		for _, digit := range b[1:] {
			n = n<<8 | int64(digit)
		}
		return n
	case serialType%2 == 0:
		return b
	default:
		return string(b)
	}
}
