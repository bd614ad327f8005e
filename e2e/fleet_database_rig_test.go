package e2e

import (
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// fleetDatabases is the two databases to which every member of a fleet delivers.
type fleetDatabases struct {
	t        *testing.T
	mongo    *testserver.MongoServer
	postgres *testserver.PostgresServer
	// devices and interval say which values the databases may hold.
	devices  []*plant.Device
	interval time.Duration
}

// dbContents is what one database holds for a period.
type dbContents struct {
	good    map[string]map[time.Time]bool // by device and slot
	outages []rig.Line
}

// read reads both databases from a time on, and returns their contents by name.
func (db *fleetDatabases) read(from time.Time) map[string]dbContents {
	db.t.Helper()
	return map[string]dbContents{
		"MongoDB":    db.readMongo(from),
		"PostgreSQL": db.readPostgres(from),
	}
}

func (db *fleetDatabases) emptyContents() dbContents {
	h := dbContents{good: map[string]map[time.Time]bool{}}
	for _, d := range db.devices {
		h.good[d.Name] = map[time.Time]bool{}
	}
	return h
}

// addGood notes a Good value. It fails if the value is there twice, or is not the device's at its slot.
func (db *fleetDatabases) addGood(h dbContents, database, device string, slot time.Time, value int64) {
	db.t.Helper()
	late := time.Unix(value, 0).Sub(slot)
	if late < 0 || late > 2*db.interval || h.good[device][slot] {
		db.t.Fatalf("%s has %d for %s at %v, which is wrong or there twice", database, value, device, slot)
	}
	h.good[device][slot] = true
}

func (db *fleetDatabases) readMongo(from time.Time) dbContents {
	db.t.Helper()
	h := db.emptyContents()
	plantDB := db.mongo.Client().Database("plant")
	for collection, field := range map[string]string{"readings": "slot", "outages": "to"} {
		var documents []struct {
			Device, Reason string
			Slot, From, To time.Time
			Values         struct{ Clock int64 }
		}
		cursor, err := plantDB.Collection(collection).Find(db.t.Context(), bson.M{field: bson.M{"$gte": from}})
		must(db.t, err)
		must(db.t, cursor.All(db.t.Context(), &documents))

		for _, d := range documents {
			if d.Values.Clock != 0 {
				db.addGood(h, "MongoDB", d.Device, d.Slot.UTC(), d.Values.Clock)
			} else if d.To.After(from) {
				h.outages = append(h.outages, rig.Line{Device: d.Device, From: d.From, To: d.To, Reason: d.Reason})
			}
		}
	}
	return h
}

func (db *fleetDatabases) readPostgres(from time.Time) dbContents {
	db.t.Helper()
	const (
		readings = "SELECT device, slot, value::bigint FROM rollcall.readings WHERE slot >= $1 AND point = 'clock' AND value IS NOT NULL"
		outages  = "SELECT device, from_slot, to_slot, reason FROM rollcall.outages WHERE to_slot > $1"
	)
	h := db.emptyContents()
	if !db.postgres.Has("rollcall.outages") {
		return h
	}

	for _, r := range db.postgres.Query(readings, from) {
		db.addGood(h, "PostgreSQL", r["device"].(string), r["slot"].(time.Time), r["value"].(int64))
	}
	for _, r := range db.postgres.Query(outages, from) {
		h.outages = append(h.outages, rig.Line{
			Device: r["device"].(string),
			From:   r["from_slot"].(time.Time),
			To:     r["to_slot"].(time.Time),
			Reason: r["reason"].(string),
		})
	}
	return h
}

// countAlerts returns how many events PostgreSQL has for an alert in this state.
func (db *fleetDatabases) countAlerts(name, state string) int {
	return len(db.postgres.Query("SELECT 1 FROM rollcall.events WHERE fields->>'name' = $1 AND fields->>'state' = $2",
		name, state))
}

// assertAlertSentOnce waits for an alert to resolve, and checks that it has fired and resolved just once more than before.
func (db *fleetDatabases) assertAlertSentOnce(name string, before int) {
	db.t.Helper()
	testserver.Eventually(db.t, "the end of "+name, func() bool { return db.countAlerts(name, "resolved") > before })
	firing := db.countAlerts(name, "firing") - before
	resolved := db.countAlerts(name, "resolved") - before
	if firing != 1 || resolved != 1 {
		db.t.Errorf("%s fired %d times and resolved %d times", name, firing, resolved)
	}
}
