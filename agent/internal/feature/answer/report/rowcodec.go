package report

import (
	"errors"
	"maps"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
)

// labelOf returns the fields of a row that seldom change within a sum.
func labelOf(r *Row) Row {
	return Row{
		Series:       r.Series,
		Group:        r.Group,
		Virtual:      r.Virtual,
		Tags:         r.Tags,
		Parent:       r.Parent,
		Ratio:        r.Ratio,
		OpeningRatio: r.OpeningRatio,
	}
}

func haveSameLabel(a, b *Row) bool {
	sameNames := a.Series == b.Series && a.Group == b.Group && a.Virtual == b.Virtual && a.Parent == b.Parent
	return sameNames && a.Ratio == b.Ratio && a.OpeningRatio == b.OpeningRatio && maps.Equal(a.Tags, b.Tags)
}

// packRows encodes rows, which refer to their labels by index.
func packRows(rows []Row) (data []byte, labels []Row) {
	var e rowEncoder
	for i := range rows {
		r := &rows[i]
		if len(labels) == 0 || !haveSameLabel(&labels[len(labels)-1], r) {
			labels = append(labels, labelOf(r))
		}
		e.Int(int64(len(labels) - 1))
		e.row(r)
	}
	return e.Bytes(), labels
}

func unpackRows(data []byte, count int, labels []Row, zone *time.Location) ([]Row, error) {
	d := rowDecoder{Decoder: codec.NewDecoder(data), zone: zone}
	rows := make([]Row, count)
	for i := range rows {
		rows[i] = labels[d.Index(d.Int(), len(labels))]
		d.row(&rows[i])
	}
	if err := errors.Join(d.Err(), d.err); err != nil {
		return nil, err
	}
	return rows, nil
}

type rowEncoder struct {
	codec.Encoder
	lastTime int64
}

func (e *rowEncoder) row(r *Row) {
	for _, t := range [...]time.Time{r.From, r.To, r.PeakAt} {
		e.time(t)
	}
	e.Text(r.Shift)
	e.Text(r.Tariff)
	for _, f := range [...]*float64{r.Price, r.Min, r.Mean, r.Max} {
		e.flag(f != nil)
		if f != nil {
			e.Float(*f)
		}
	}
	for _, amount := range [...]*decimal.Decimal{r.Consumption, r.Cost, r.Opening, r.Closing, r.PeakDemand} {
		e.flag(amount != nil)
		if amount != nil {
			e.decimal(*amount)
		}
	}
	e.decimal(r.Unbooked)
	e.Int(int64(r.Members))
	e.Int(r.Good)
	e.Int(r.Expected)
	e.Float(r.Completeness)
	for _, isSet := range [...]bool{r.Estimated, r.Partial, r.TooCoarse, r.GoodUnknown} {
		e.flag(isSet)
	}

	e.Int(int64(len(r.Missing)))
	for _, name := range r.Missing {
		e.Text(name)
	}
	e.Int(int64(len(r.Notes)))
	for _, n := range r.Notes {
		e.time(n.Time)
		e.decimal(n.Amount)
		for _, text := range [...]string{n.Kind, n.Text, n.Device, n.Input, n.Point, n.Correction} {
			e.Text(text)
		}
	}
}

func (e *rowEncoder) flag(isSet bool) {
	if isSet {
		e.Int(1)
	} else {
		e.Int(0)
	}
}

func (e *rowEncoder) time(t time.Time) {
	e.flag(!t.IsZero())
	if !t.IsZero() {
		e.Delta(&e.lastTime, t.UnixNano())
	}
}

func (e *rowEncoder) decimal(amount decimal.Decimal) {
	e.flag(!amount.IsZero())
	if amount.IsZero() {
		return
	}
	coefficient := amount.Coefficient()
	e.flag(coefficient.IsInt64())
	if !coefficient.IsInt64() {
		e.Text(amount.String())
		return
	}
	e.Int(coefficient.Int64())
	e.Int(int64(amount.Exponent()))
}

type rowDecoder struct {
	*codec.Decoder
	zone     *time.Location
	lastTime int64
	err      error
}

func (d *rowDecoder) row(r *Row) {
	for _, t := range [...]*time.Time{&r.From, &r.To, &r.PeakAt} {
		*t = d.time()
	}
	r.Shift = d.Text()
	r.Tariff = d.Text()
	for _, f := range [...]**float64{&r.Price, &r.Min, &r.Mean, &r.Max} {
		if d.flag() {
			*f = new(d.Float())
		}
	}
	for _, amount := range [...]**decimal.Decimal{&r.Consumption, &r.Cost, &r.Opening, &r.Closing, &r.PeakDemand} {
		if d.flag() {
			*amount = new(d.decimal())
		}
	}
	r.Unbooked = d.decimal()
	r.Members = int(d.Int())
	r.Good = d.Int()
	r.Expected = d.Int()
	r.Completeness = d.Float()
	for _, isSet := range [...]*bool{&r.Estimated, &r.Partial, &r.TooCoarse, &r.GoodUnknown} {
		*isSet = d.flag()
	}

	for range d.Length() {
		r.Missing = append(r.Missing, d.Text())
	}
	for range d.Length() {
		n := Note{Time: d.time(), Amount: d.decimal()}
		for _, text := range [...]*string{&n.Kind, &n.Text, &n.Device, &n.Input, &n.Point, &n.Correction} {
			*text = d.Text()
		}
		r.Notes = append(r.Notes, n)
	}
}

func (d *rowDecoder) flag() bool { return d.Int() != 0 }

func (d *rowDecoder) time() time.Time {
	if !d.flag() {
		return time.Time{}
	}
	return time.Unix(0, d.Delta(&d.lastTime)).In(d.zone)
}

func (d *rowDecoder) decimal() decimal.Decimal {
	if !d.flag() {
		return decimal.Zero
	}
	if d.flag() {
		return decimal.New(d.Int(), int32(d.Int()))
	}
	amount, err := decimal.NewFromString(d.Text())
	d.err = errors.Join(d.err, err)
	return amount
}
