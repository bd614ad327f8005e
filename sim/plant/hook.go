package plant

import "time"

// hook answers a request in place of the usual handling, or returns nil to leave it to that handling. The request and
// the answer are PDUs: a function code and its data. A hook runs with the device locked, after the request has been
// counted, and the device's faults still apply. It must not keep the request.
type hook func(request []byte, now time.Time) (answer []byte)

// addHook adds a hook, which comes after those that the device has.
func (d *Device) addHook(h hook) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hooks = append(d.hooks, h)
}

// exceptionPDU is the PDU of an exception.
func exceptionPDU(request []byte, code byte) []byte { return []byte{request[0] | exceptionFlag, code} }
