package plant

import (
	"encoding/binary"
	"time"
)

// Limits and codes from the Modbus application protocol and its TCP guide.
const (
	maxBits      = 2000
	maxRegisters = 125

	illegalFunction = 0x01
	illegalAddress  = 0x02
	illegalValue    = 0x03
	deviceBusy      = 0x06
	noSuchUnit      = 0x0B
)

// begin takes up a request, and returns its answer, if any, and when that is due.
func (d *Device) begin(buffer, request []byte) ([]byte, time.Duration) {
	p := d.link.plant
	d.received.Add(1)
	d.requests.enter()
	d.link.requests.enter()
	if n, limit := p.requests.enter(), p.limit.Load(); limit > 0 && n > limit {
		d.lost.Add(1)
		return nil, 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.faults.has(silent) {
		return nil, 0
	}
	delay := d.faults.nextDelay(p.config.Delay)
	if d.faults.has(excepting) {
		return exception(buffer, request, d.faults.code), delay
	}
	if d.faults.stalls() {
		return exception(buffer, request, deviceBusy), delay
	}
	now := p.config.Now()
	for _, h := range d.hooks {
		if pdu := h(request[headerSize:], now); pdu != nil {
			return append(reply(buffer, request, len(pdu)), pdu...), delay
		}
	}
	return d.answer(buffer, request, now.Unix()), delay
}

// end must come before the answer is sent, or the client's next request could
// seem to overlap this one.
func (d *Device) end() {
	d.requests.leave()
	d.link.requests.leave()
	d.link.plant.requests.leave()
}

// answer checks the function, the count and the addresses, in the order that the protocol sets.
func (d *Device) answer(buffer, request []byte, second int64) []byte {
	pdu := request[headerSize:]
	if pdu[0] == encapsulated {
		names := d.Model.introduce(pdu)
		return append(reply(buffer, request, len(names)), names...)
	}
	table := Table(pdu[0])
	if table < Coil || table > Input {
		return exception(buffer, request, illegalFunction)
	}
	if len(pdu) != 5 {
		return exception(buffer, request, illegalValue)
	}
	first := int(binary.BigEndian.Uint16(pdu[1:]))
	count := int(binary.BigEndian.Uint16(pdu[3:]))
	size := 2 * count
	most := maxRegisters
	if table.holdsBits() {
		size = (count + 7) / 8
		most = maxBits
	} else if d.faults.has(limited) {
		most = min(most, int(d.faults.amounts[limited]))
	}
	if count < 1 || count > most {
		return exception(buffer, request, illegalValue)
	}
	if at := int(d.faults.amounts[hole]); d.faults.has(hole) && first <= at && at < first+count {
		return exception(buffer, request, illegalAddress)
	}
	out := append(reply(buffer, request, 2+size), pdu[0], byte(size))
	for i := range count {
		word, ok := d.word(cell{table, first + i}, second, d.faults.active)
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

// reply starts, in buffer, the header of an answer whose PDU has this size.
func reply(buffer, request []byte, size int) []byte {
	buffer = append(buffer[:0], request[:headerSize]...)
	binary.BigEndian.PutUint16(buffer[lengthAt:], uint16(1+size))
	return buffer
}

func exception(buffer, request []byte, code byte) []byte {
	return append(reply(buffer, request, 2), request[headerSize]|0x80, code)
}
