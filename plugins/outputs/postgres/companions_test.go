package postgres

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func TestWithPgBouncerAndTimescaleDB(t *testing.T) {
	t.Parallel()
	s := testserver.Postgres(t)
	t.Run("PgBouncer in transaction mode", func(t *testing.T) { throughPgBouncer(t, s) })
	t.Run("a compressed chunk is revised", func(t *testing.T) { compressedChunk(t, s) })
	t.Run("a transaction that is too slow gets smaller", func(t *testing.T) { slowTransaction(t, s) })
}

func throughPgBouncer(t *testing.T, s *testserver.PostgresServer) {
	url := testserver.PgBouncer(t, s)
	// Guides to PgBouncer recommend the last two, in which the driver cannot send our arrays.
	options := []string{"", "", "?default_query_exec_mode=exec", "?default_query_exec_mode=simple_protocol&description_cache_capacity=0"}
	var r *rig
	for n, option := range options {
		r = open(t, s, outputtest.Keys{"url": url + option, "schema": "pooled"})
		r.Store(outputtest.Revised(n, 1, 1, 0), outputtest.Outage(10+n, 20), &sdk.Event{ID: "e", Time: outputtest.Start})
		r.Store(outputtest.Revised(n, 2, 1, 2))
	}
	r.expectCount("readings WHERE quality = 'Good'", 2*len(options))

	// A failure makes it connect again.
	r.sql("DROP TABLE ~.readings")
	r.Waits("does not exist", outputtest.Revised(0, 1, 1))
	r.Store(outputtest.Revised(0, 1, 1))
	r.expectCount("readings", 1)
}

// A trigger stands in for the extension, with its setting, default, code and words.
func compressedChunk(t *testing.T, s *testserver.PostgresServer) {
	r := open(t, s, nil)
	r.Store(outputtest.Revised(0, 1, 1))
	r.sql(`CREATE FUNCTION ~.decompress() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		IF coalesce(nullif(current_setting('timescaledb.max_tuples_decompressed_per_dml_transaction', true), ''), '100000') <> '0' THEN
			RAISE 'tuple decompression limit exceeded by operation' USING ERRCODE = '53400';
		END IF;
		RETURN NEW;
	END $$`)
	r.sql("CREATE TRIGGER decompress BEFORE INSERT ON ~.readings FOR EACH ROW EXECUTE FUNCTION ~.decompress()")
	r.Store(outputtest.Revised(0, 2, 2))
	r.Store(outputtest.Revised(0, 3, 3))
	r.expect("SELECT value FROM ~.readings", `{"value":3}`)
}

// The server never finishes a statement of more than two rows, as when each row decompresses many.
func slowTransaction(t *testing.T, s *testserver.PostgresServer) {
	r := open(t, s, nil)
	r.sql(`CREATE FUNCTION ~.slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		IF (SELECT count(*) FROM added) > 2 THEN PERFORM pg_sleep(60); END IF;
		RETURN NULL;
	END $$`)
	r.sql("CREATE TRIGGER slow AFTER INSERT ON ~.readings REFERENCING NEW TABLE AS added EXECUTE FUNCTION ~.slow()")

	o := new(output)
	writer := outputtest.Open(t, o, defaultKeys(s), outputtest.Keys{"schema": r.schema})
	o.Timeout = 300 * time.Millisecond
	records := []sdk.Record{
		outputtest.Revised(0, 1, 1),
		outputtest.Revised(1, 1, 1),
		outputtest.Revised(2, 1, 1),
		outputtest.Revised(3, 1, 1),
	}
	testserver.Eventually(t, "the batch to be stored", func() bool {
		_, err := writer.Try(records...)
		return err == nil
	})
	r.expectCount("readings", len(records))
}
