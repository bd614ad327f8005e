package view

import (
	"errors"
	"testing"
)

func TestAWideTableHasTheReadingsOfOneMoment(t *testing.T) {
	meter := hourlyMeter("m1", someKWh)
	agent := newTestAgent(t, "a", meter)
	agent.store(meter, 0, 3, tenAnHourFrom(0))
	readings, err := OpenLocalReadings(agent.folder, ReadingQuery{}, func(string) {})
	must(t, err)
	defer readings.Close()

	if _, err := readings.Wide(2); !errors.Is(err, ErrTooManyRows) {
		t.Errorf("three rows with a limit of two give %v", err)
	}
	table, err := readings.Wide(3)
	must(t, err)
	agent.store(hourlyMeter("m2", someVolt), 0, 3, tenAnHourFrom(0))
	agent.store(meter, 3, 5, tenAnHourFrom(0))

	sum := 0.0
	counts, err := table.Each(func(row WideRow) error {
		sum += row.Values[0].Float()
		return nil
	})
	must(t, err)
	if len(table.Columns) != 1 || table.Rows != 3 || table.Values != 3 || counts.Selected != 3 || sum != 30 {
		t.Errorf("there are the columns %v, and %d of %d rows with the sum %v", table.Columns, counts.Selected, table.Rows, sum)
	}
}
