package plant

import "time"

// hook answers a request in place of the usual handling, or returns nil to
// leave it. Both are PDUs: a function and its data. A hook runs with the device
// locked, after the counters and under the faults, and must not keep the request.
type hook func(request []byte, now time.Time) (answer []byte)

// intercept adds a hook, which comes after those that the device has.
func (d *Device) intercept(h hook) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hooks = append(d.hooks, h)
}

// refusal is the PDU of an exception.
func refusal(request []byte, code byte) []byte { return []byte{request[0] | 0x80, code} }
