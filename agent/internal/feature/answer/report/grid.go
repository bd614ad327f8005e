package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// pricing is the windows that price some series. Series that are priced alike share one.
type pricing struct {
	windows []tariff.Window
}

// gridCache cuts a report's time into rows, once for each way of cutting and pricing it.
// It is not safe for concurrent use, so the grids are made before the workers start.
type gridCache struct {
	scope *scope
	// byWindows has each pricing under the windowsKey of its windows.
	byWindows map[string]*pricing
	bySeries  map[Series]*pricing
	grids     map[gridKey]*grid
}

func newGridCache(sc *scope) *gridCache {
	return &gridCache{
		scope:     sc,
		byWindows: map[string]*pricing{},
		bySeries:  map[Series]*pricing{},
		grids:     map[gridKey]*grid{},
	}
}

// pricingOf returns how a series is priced, or nil if the report has no use for prices.
func (c *gridCache) pricingOf(series Series) (*pricing, error) {
	sc := c.scope
	if sc.Windows == nil || !sc.By.Tariff && !sc.Full {
		return nil, nil
	}
	if p := c.bySeries[series]; p != nil {
		return p, nil
	}

	windows, err := sc.Windows(series, sc.earlierNames[series.Key()])
	if err != nil {
		return nil, err
	}
	key := windowsKey(windows)
	if c.byWindows[key] == nil {
		c.byWindows[key] = &pricing{windows: windows}
	}
	c.bySeries[series] = c.byWindows[key]
	return c.bySeries[series], nil
}

// windowsKey is equal for lists of equal windows.
func windowsKey(windows []tariff.Window) string {
	var key strings.Builder
	for _, w := range windows {
		price := priceKey(w.Price)
		w.Price = nil // The key must not depend on its address.
		fmt.Fprintf(&key, "%#v %d;", w, price)
	}
	return key.String()
}

// priceKey is equal for equal prices, and differs from every price's if there is none.
func priceKey(price *float64) uint64 {
	if price == nil {
		return math.Float64bits(math.NaN())
	}
	return math.Float64bits(*price)
}

// grid is the frame's time, divided into rows. It is made once for all series.
type grid struct {
	rows []calendar.Row
	// times has the time of each row, which has breaks if it is one shift's or one tariff's.
	times []spans
	// dueTime is the time in which a counter's lack of values makes a row partial.
	dueTime span
}

type gridKey struct {
	by      calendar.By
	pricing *pricing
}

func (c *gridCache) gridOf(by calendar.By, p *pricing) *grid {
	key := gridKey{by: by}
	var windows []tariff.Window
	if by.Tariff && p != nil {
		key.pricing = p
		windows = p.windows
	}
	if c.grids[key] == nil {
		c.grids[key] = newGrid(c.scope, by, windows)
	}
	return c.grids[key]
}

func newGrid(sc *scope, by calendar.By, windows []tariff.Window) *grid {
	g := &grid{dueTime: allTime}
	period := sc.frame.spanToCut(by.Period)
	if isEmpty(period) {
		return g
	}

	var parts []calendar.Part
	g.rows, parts = sc.Calendar.Cut(period.From, period.To, by, windows)
	g.times = make([]spans, len(g.rows))
	for _, part := range parts {
		g.times[part.Row] = g.times[part.Row].with(span{From: part.From, To: part.To})
	}
	if by.Period == "" {
		g.extendToWhole(period, sc.frame)
	}
	return g
}

// extendToWhole makes the rows stand for all of the report's period, of which only a part was cut.
func (g *grid) extendToWhole(period span, f frame) {
	for i := range g.rows {
		if g.rows[i].From == period.From {
			g.rows[i].From = f.whole.From
		}
		if g.rows[i].To == period.To {
			g.rows[i].To = f.whole.To
		}
	}
	// An open end is the first or last value's time, widened to a quarter hour. That widening must not make a row
	// partial.
	if f.openFrom {
		g.dueTime.From = f.whole.From + quarter
	}
	if f.openTo {
		g.dueTime.To = f.whole.To - quarter
	}
}

// rowKey is equal for the rows of different grids that stand for the same period, shift and price.
type rowKey struct {
	period        span
	shift, tariff string
	price         uint64
}

func keyOfRow(row calendar.Row) rowKey {
	return rowKey{
		period: span{From: row.From, To: row.To},
		shift:  row.Shift,
		tariff: row.Tariff,
		price:  priceKey(row.Price),
	}
}
