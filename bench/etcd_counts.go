package main

// fleetCounts are the devices' own count of polls, etcd's own counts, and the bytes between the members.
type fleetCounts struct {
	polls float64
	// requests, traffic and cpuSeconds are those of all nodes together. Each node has all writes and stored bytes.
	requests, traffic, cpuSeconds float64
	writes, stored                float64
	pulses, copies, otherCalls    float64
}

func (c *fleetCounts) fields() []*float64 {
	return []*float64{&c.polls, &c.requests, &c.traffic, &c.cpuSeconds, &c.writes, &c.stored, &c.pulses, &c.copies, &c.otherCalls}
}

func (c fleetCounts) minus(other fleetCounts) fleetCounts {
	for i, field := range c.fields() {
		*field -= *other.fields()[i]
	}
	return c
}

func (c fleetCounts) times(factor float64) fleetCounts {
	for _, field := range c.fields() {
		*field *= factor
	}
	return c
}

// count returns by how much the counts have grown while do ran.
func (f *benchFleet) count(do func() error) (fleetCounts, error) {
	before, err := f.readCounts()
	if err != nil {
		return fleetCounts{}, err
	}
	if err := do(); err != nil {
		return fleetCounts{}, err
	}
	after, err := f.readCounts()
	return after.minus(before), err
}

func (f *benchFleet) readCounts() (fleetCounts, error) {
	counts := fleetCounts{
		pulses:     float64(f.calls.pulses.Load()),
		copies:     float64(f.calls.copies.Load()),
		otherCalls: float64(f.calls.others.Load()),
	}
	for _, device := range f.simulator.Devices() {
		counts.polls += float64(device.Counters().Requests)
	}
	for _, node := range f.etcd.Nodes {
		metrics, err := node.Metrics()
		if err != nil {
			return fleetCounts{}, err
		}
		counts.requests += metrics["grpc_server_msg_received_total"]
		counts.traffic += metrics["etcd_network_client_grpc_received_bytes_total"]
		counts.traffic += metrics["etcd_network_client_grpc_sent_bytes_total"]
		counts.cpuSeconds += metrics["process_cpu_seconds_total"]
		counts.writes = metrics["etcd_debugging_mvcc_current_revision"]
		counts.stored = metrics["etcd_mvcc_db_total_size_in_use_in_bytes"]
	}
	return counts, nil
}
