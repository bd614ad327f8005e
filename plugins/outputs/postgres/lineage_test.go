package postgres

import (
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func TestATableWithoutLineageGetsItFromItsOwner(t *testing.T) {
	t.Parallel()
	s := testserver.Postgres(t)
	first := sdk.Lineage{StoreID: "ours", Generation: 1}
	second := sdk.Lineage{StoreID: "ours", Generation: 2}
	admin := open(t, s, nil)
	admin.sql("ALTER TABLE ~.readings DROP store_id, DROP store_generation")
	admin.sql("CREATE USER writer PASSWORD 'password'")
	admin.sql("GRANT USAGE ON SCHEMA ~ TO writer")
	admin.sql("GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA ~ TO writer")

	writer := open(t, s, outputtest.Keys{
		"url":      "postgres://writer@" + s.Address + "/postgres",
		"password": "password",
		"schema":   admin.schema,
	})
	writer.StoreFrom(first, outputtest.Revised(0, 1, 1))
	admin.expect("SELECT value FROM ~.readings", `{"value":1}`)

	owner := open(t, s, outputtest.Keys{"schema": admin.schema})
	owner.StoreFrom(first, outputtest.Revised(0, 2, 2))
	owner.StoreFrom(second, outputtest.Revised(0, 2, 2)) // a replay, which rewrites no row
	admin.expect("SELECT value, store_id, store_generation FROM ~.readings", `{"value":2,"store_id":"ours","store_generation":1}`)
}
