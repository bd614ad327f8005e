package modbus

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// randomPoint is encoded here without the codec, so that the two cannot agree on a mistake.
type randomPoint struct {
	address     int
	kind, order string
}

func (p randomPoint) words() int {
	bits, _ := strconv.Atoi(p.kind[len(p.kind)-2:])
	return bits / 16
}

// value differs for each slot, unit and address, so an answer that lands anywhere else shows.
func (p randomPoint) value(slot, unit int) int64 {
	n := int64(1 + slot*600 + unit*200 + p.address)
	if p.words() > 1 {
		n *= 257
	}
	if p.kind[0] != 'u' && p.address%2 == 0 {
		return -n
	}
	return n
}

func (p randomPoint) encode(n int64) []byte {
	bits := uint64(n)
	switch p.kind {
	case "float32":
		bits = uint64(math.Float32bits(float32(n)))
	case "float64":
		bits = math.Float64bits(float64(n))
	}
	b := binary.BigEndian.AppendUint64(nil, bits)[8-2*p.words():]
	if p.order == "CDAB" || p.order == "DCBA" {
		slices.Reverse(b)
	}
	if p.order == "CDAB" || p.order == "BADC" {
		for word := range slices.Chunk(b, 2) {
			slices.Reverse(word)
		}
	}
	return b
}

// randomDevice has a random map, a hole and a size limit, and misbehaves at random.
type randomDevice struct {
	seed        int64
	points      []randomPoint
	hole, limit int
}

func newRandomDevice(seed int64) *randomDevice {
	random := rand.New(rand.NewSource(seed))
	d := &randomDevice{seed: seed, hole: random.Intn(60), limit: 4 + random.Intn(40)}
	kinds := strings.Fields("int16 uint16 int32 uint32 int64 uint64 float32 float64")
	orders := strings.Fields("ABCD CDAB BADC DCBA")
	address := random.Intn(5)
	for len(d.points) == 0 || address < 80 && random.Intn(10) > 0 {
		p := randomPoint{address: address, kind: kinds[random.Intn(len(kinds))], order: orders[random.Intn(len(orders))]}
		d.points = append(d.points, p)
		address += p.words() + random.Intn(2)*random.Intn(6)
	}
	random.Shuffle(len(d.points), func(i, j int) {
		d.points[i], d.points[j] = d.points[j], d.points[i]
	})
	return d
}

func (d *randomDevice) settings() string {
	var points []string
	for _, p := range d.points {
		points = append(points, fmt.Sprintf(`{"name":"p%d","register":"holding:%[1]d","type":%q,"order":%q}`, p.address, p.kind, p.order))
	}
	return fmt.Sprintf(`"max_gap":%d,"points":[%s]`, d.seed%5, strings.Join(points, ","))
}

const randomInterval = 3 * time.Second

func slotOf(t time.Time) int { return int(t.UnixNano() / int64(randomInterval) % 40) }

func (d *randomDevice) answer(c *call, slot int) []byte {
	image := make([]byte, 400)
	for _, p := range d.points {
		copy(image[2*p.address:], p.encode(p.value(slot, int(c.unit))))
	}
	return c.framed(append([]byte{3, byte(2 * c.count)}, image[2*c.start:2*(c.start+c.count)]...)...)
}

func (d *randomDevice) serve(c *call) {
	slot := slotOf(c.arrivedAt)
	right := d.answer(c, slot)
	wrong := d.answer(c, slot+1)
	if c.count > d.limit {
		right = c.exception(3)
	} else if c.start <= d.hole && d.hole < c.start+c.count {
		right = c.exception(2)
	}
	random := rand.New(rand.NewSource(d.seed<<20 + int64(c.n)))
	fault := random.Intn(70)
	// An RTU answer that is both late and of another request's size is that request's answer in every byte.
	if fault == 0 && c.rtu && time.Since(c.arrivedAt) > 0 {
		fault = -1
	}
	// In RTU a second answer that differs is another master's, and costs several slots.
	second := wrong
	if c.rtu && random.Intn(10) > 0 {
		second = right
	}
	switch fault {
	case 0: // a register too few
		c.count--
		c.send(d.answer(c, slot+1))
	case 1, 2: // late
		time.Sleep(time.Duration(random.Intn(7000)) * time.Millisecond)
		c.send(right)
	case 3: // cut short
		c.send(right[:random.Intn(len(right))])
	case 4: // two answers
		c.send(right, second)
	case 5: // TCP has no checksum, so there only the header is damaged
		at := random.Intn(len(wrong))
		if !c.rtu {
			at %= 9
		}
		c.send(overwrite(wrong, at, wrong[at]^0xE8))
	case 6: // behind the end of another frame
		c.send(wrong[1+random.Intn(len(wrong)-1):], right)
	case 7:
		c.Close()
	case 8:
		c.send(c.exception(byte(random.Intn(12))))
	case 9: // from another unit
		c.unit += 7
		c.send(d.answer(c, slot+1))
	case 10: // in pieces
		for piece := range slices.Chunk(right, 1+random.Intn(9)) {
			time.Sleep(3 * time.Millisecond)
			c.send(piece)
		}
	case 11: // silent
	default:
		c.send(right)
	}
}

func (d *randomDevice) check(t *testing.T, polled *device) (good int) {
	t.Helper()
	slot := slotOf(time.Now())
	r, err := pollOnce(polled, time.Second)
	if strings.Contains(formatOutcome(r, err), sdk.Good.String()) {
		t.Errorf("seed %d: a point has neither a value nor a problem: %+v", d.seed, r)
	}
	for i, v := range r.Values {
		if v.IsZero() {
			continue
		}
		if want := d.points[i].value(slot, polled.UnitID); v.Float() != float64(want) {
			t.Errorf("seed %d, slot %d, unit %d: %+v reads %v, want %d", d.seed, slot, polled.UnitID, d.points[i], v, want)
		}
		good++
	}
	return good
}

func TestNoWrongValueIsEverGood(t *testing.T) {
	for _, framing := range []string{"tcp", "rtu"} {
		t.Run(framing, func(t *testing.T) {
			var good, all int
			for seed := int64(1); seed <= 100 && !t.Failed(); seed++ {
				d := newRandomDevice(seed)
				withMock(t, d.serve, func(t *testing.T, m *mock) {
					m.rtu = framing == "rtu"
					settings := fmt.Sprintf(`"framing":%q,%s`, framing, d.settings())
					units := []*device{m.device(t, settings), m.device(t, settings, `"unit_id":2`)}
					for range 25 {
						for _, unit := range units {
							good += d.check(t, unit)
							all += len(d.points)
						}
						time.Sleep(randomInterval - time.Duration(time.Now().UnixNano())%randomInterval)
					}
				})
			}
			if good < all/2 || good == all {
				t.Errorf("%d values for %d points say little", good, all)
			}
		})
	}
}
