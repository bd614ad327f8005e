package plant

import (
	"encoding/binary"
	"time"
)

// Limits and codes from the Modbus application protocol and its TCP guide.
const (
	maxBits      = 2000
	maxRegisters = 125

	// fixedPDUSize is the size of a function with an address and a count or a value.
	fixedPDUSize = 5

	// The functions that read have the numbers of their tables.
	functionWriteCoil    = 0x05
	functionWriteOne     = 0x06
	functionWriteCoils   = 0x0F
	functionWriteSeveral = 0x10
	functionReadFile     = 0x14
	functionWriteFile    = 0x15
	functionMaskWrite    = 0x16
	functionReadWrite    = 0x17

	exceptionFlag   = 0x80
	illegalFunction = 0x01
	illegalAddress  = 0x02
	illegalValue    = 0x03
	deviceBusy      = 0x06
	noSuchUnit      = 0x0B
)

// beginRequest counts a request as in progress, and returns its answer, if any, and the delay before that is sent.
func (d *Device) beginRequest(buffer, request []byte) ([]byte, time.Duration) {
	p := d.link.plant
	d.received.Add(1)
	d.requests.enter()
	d.link.requests.enter()
	underWay := p.requests.enter()
	if limit := p.limit.Load(); limit > 0 && underWay > limit {
		d.lost.Add(1)
		return nil, 0
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.faults.has(faultSilent) {
		return nil, 0
	}
	delay := d.faults.nextDelay(p.config.Delay)
	if d.faults.has(faultException) {
		return exception(buffer, request, d.faults.code), delay
	}

	isBusy := d.faults.nextIsBusy()
	if isBusy {
		return exception(buffer, request, deviceBusy), delay
	}

	now := p.config.Now()
	for _, h := range d.hooks {
		if pdu := h(request[headerSize:], now); pdu != nil {
			return append(answerHeader(buffer, request, len(pdu)), pdu...), delay
		}
	}
	return d.answer(buffer, request, now.Unix()), delay
}

// endRequest must come before the answer is sent, or the client's next request could
// seem to overlap this one.
func (d *Device) endRequest() {
	d.requests.leave()
	d.link.requests.leave()
	d.link.plant.requests.leave()
}

// answer checks the function, the count and the addresses, in the order that the protocol sets.
func (d *Device) answer(buffer, request []byte, second int64) []byte {
	pdu := request[headerSize:]
	if pdu[0] == encapsulated {
		names := d.Model.answerIdentification(pdu)
		return append(answerHeader(buffer, request, len(names)), names...)
	}

	table := Table(pdu[0])
	if table < Coil || table > Input {
		return exception(buffer, request, illegalFunction)
	}
	if len(pdu) != fixedPDUSize {
		return exception(buffer, request, illegalValue)
	}

	first := int(binary.BigEndian.Uint16(pdu[1:]))
	count := int(binary.BigEndian.Uint16(pdu[3:]))
	if count < 1 || count > d.maxCount(table) {
		return exception(buffer, request, illegalValue)
	}
	holeAt := int(d.faults.amounts[faultHole])
	if d.faults.has(faultHole) && first <= holeAt && holeAt < first+count {
		return exception(buffer, request, illegalAddress)
	}
	return d.read(buffer, request, cell{table: table, address: first}, count, second)
}

// maxCount returns how many of a table's addresses the device reads at once.
func (d *Device) maxCount(table Table) int {
	switch {
	case table.holdsBits():
		return maxBits
	case d.faults.has(faultLimit):
		return min(maxRegisters, int(d.faults.amounts[faultLimit]))
	}
	return maxRegisters
}

// read returns the answer with count cells from first on, or an exception if the device lacks one.
func (d *Device) read(buffer, request []byte, first cell, count int, second int64) []byte {
	table := first.table
	size := 2 * count
	if table.holdsBits() {
		size = (count + 7) / 8
	}

	out := append(answerHeader(buffer, request, 2+size), byte(table), byte(size))
	for i := range count {
		word, ok := d.word(cell{table: table, address: first.address + i}, second, d.faults.active)
		if !ok {
			return exception(buffer, request, illegalAddress)
		}
		if !table.holdsBits() {
			out = binary.BigEndian.AppendUint16(out, word)
			continue
		}
		if i%8 == 0 {
			out = append(out, 0)
		}
		if word != 0 {
			out[len(out)-1] |= 1 << (i % 8)
		}
	}
	return out
}

// answerHeader starts, in buffer, the header of an answer whose PDU has this size.
func answerHeader(buffer, request []byte, size int) []byte {
	buffer = append(buffer[:0], request[:headerSize]...)
	binary.BigEndian.PutUint16(buffer[lengthAt:], uint16(1+size))
	return buffer
}

func exception(buffer, request []byte, code byte) []byte {
	return append(answerHeader(buffer, request, 2), request[headerSize]|exceptionFlag, code)
}
