package host

import (
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Disconnect has the plugin close devices, and then describe them anew, which opens
// nothing. It must be given all the devices of a link, and none may be in use.
func (in *Input) Disconnect(devices ...int) {
	in.plugin.telling.Lock()
	defer in.plugin.telling.Unlock()
	p, err := in.plugin.current()
	if err != nil { // its connections have gone with it
		return
	}
	known := map[uint32]*configuration{}
	ids := make([]uint32, len(devices))
	in.mu.RLock()
	for i, d := range devices {
		ids[i] = uint32(d)
		known[ids[i]] = in.devices[ids[i]]
	}
	in.mu.RUnlock()
	_, err = call(p.ctx, p, frozenAfter, wire.NewPluginClient(p.conn).Remove, &wire.Removal{Ids: ids})
	if err == nil {
		err = in.describeAgain(p, known)
	}
	if err != nil { // the next process is told of all the devices, and has no connection
		p.kill(err)
	}
}
