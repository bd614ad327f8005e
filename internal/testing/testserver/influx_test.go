package testserver

import "testing"

func TestInfluxKeepsItsDataOverARestart(t *testing.T) {
	s := Influx(t, InfluxAuth("admin", `it's \ secret`), InfluxTLS())
	if rows := s.Query("plant", "SELECT * FROM env"); rows != nil {
		t.Errorf("a missing database has the rows %v", rows)
	}
	s.Query("", "CREATE DATABASE plant")
	s.Stop()
	s.Start()
	if rows := s.Query("", "SHOW DATABASES"); len(rows) != 1 || rows[0]["name"] != "plant" {
		t.Errorf("the databases are %v", rows)
	}
}
