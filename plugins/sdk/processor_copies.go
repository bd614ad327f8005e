package sdk

// pointCopies makes a [DeviceProcessor] of a [Processor], by giving each point of the device its own copy.
type pointCopies[T any, P interface {
	*T
	Processor
}] struct {
	configured *T
	copies     []*T // by point; nil until the point's first value
	// spare is room for further copies. They are allocated together, and never move.
	spare []T
	made  int
}

func (c *pointCopies[T, P]) CheckPoint(point int, o *Observation) error {
	if c.copies == nil {
		c.copies = make([]*T, len(o.Source.Points))
	}
	if c.copies[point] == nil {
		c.copies[point] = c.newCopy()
	}
	return P(c.copies[point]).Check(*o)
}

// newCopy doubles the room when it runs out, since the processor may select only a few of the device's points.
func (c *pointCopies[T, P]) newCopy() *T {
	if len(c.spare) == 0 {
		c.spare = make([]T, min(max(c.made, 1), len(c.copies)-c.made))
	}
	added := &c.spare[0]
	*added = *c.configured
	c.spare = c.spare[1:]
	c.made++
	return added
}
