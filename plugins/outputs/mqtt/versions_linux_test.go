package mqtt

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

var version311 = outputtest.Keys{"version": "3.1.1"}

func TestMosquittosReasonToDisconnectIsGiven(t *testing.T) {
	// It hangs up over a topic of more than 200 levels.
	w := outputtest.Open(t, new(output), defaultKeys(testserver.Mosquitto(t)), outputtest.Keys{
		"topic": strings.Repeat("a/", 300) + "{device}",
	})
	_, err := w.Try(polls(0, 100)...)
	if err == nil || !strings.Contains(err.Error(), "the broker disconnects with 0x8") ||
		strings.Contains(err.Error(), "client_id") {
		t.Errorf("the error is %v", err)
	}
}

func TestVersion311DeliversInOrderWithItsStatus(t *testing.T) {
	s := testserver.Mosquitto(t)
	o := new(output)
	w := outputtest.Open(t, o, defaultKeys(s), version311, outputtest.Keys{"status_topic": "status"})
	status := subscribe(t, s, "status")
	status.expect("status", "online")
	sub := subscribe(t, s, "rollcall/#")
	records := polls(0, maxWindow+500)
	w.Store(records...)
	sub.expectRecords(readingTopic, records...)
	must(t, o.Close())
	status.expect("status", "offline")
}

func TestVersion311CountsNothingWithoutAnAcknowledgement(t *testing.T) {
	s := testserver.Mosquitto(t)
	o := new(output)
	w := outputtest.Open(t, o, defaultKeys(s), version311)
	records := polls(0, 100)
	o.conn.timeout = 100 * time.Millisecond
	freeze(t, s)
	w.Waits("no answer in 100ms", records...)
	s.Stop()
	s.Start()
	sub := subscribe(t, s, "#")
	w.Store(records...)
	sub.expectRecords(readingTopic, records...)
}

func TestVersion311LogsIn(t *testing.T) {
	users := filepath.Join(t.TempDir(), "users")
	must(t, exec.Command(testserver.Need(t, "mosquitto_passwd"), "-b", "-c", users, "agent", "p@ss word").Run())
	certificate := testserver.InfluxCertificate(t).File
	s := testserver.Mosquitto(
		t,
		"certfile "+certificate,
		"keyfile "+certificate,
		"allow_anonymous false",
		"password_file "+users,
	)
	secure := outputtest.Keys{
		"url":      "mqtts://" + s.Address,
		"timeout":  time.Minute,
		"tls":      outputtest.Keys{"ca": certificate},
		"username": "agent",
	}
	cannotOpen(t, "not authorized", secure, version311, outputtest.Keys{"password": "hunter2"})
	outputtest.Open(t, new(output), secure, version311, outputtest.Keys{"password": "p@ss word"}).Store(polls(0, 1)...)
}

func TestVersion311NeedsToBeToldTheLargestPacket(t *testing.T) {
	s := testserver.Mosquitto(t, "max_packet_size 1000")
	records := polls(0, 3)
	records[1] = outputtest.Poll(1, sdk.StringValue(strings.Repeat("x", 1000)))
	outputtest.Open(t, new(output), defaultKeys(s), version311).Waits("max_packet_size", records...)

	sub := subscribe(t, s, "#")
	outputtest.Open(t, new(output), defaultKeys(s), version311, outputtest.Keys{
		"max_packet_size": 1000,
	}).Refuses(
		records,
		"no more than 1000",
		1,
	)
	sub.expectRecords(readingTopic, records[0], records[2])
}

// This is the weaker guarantee that the manual states, and why 3.1.1 is never chosen unasked.
func TestUnderVersion311MosquittoAcknowledgesWhatItDrops(t *testing.T) {
	acl := filepath.Join(t.TempDir(), "acl")
	must(t, os.WriteFile(acl, []byte("topic read #\ntopic write "+readingTopic+"\n"), 0o600))
	s := testserver.Mosquitto(t, "acl_file "+acl)
	sub := subscribe(t, s, "#")
	allowed := polls(1, 2)[0]
	outputtest.Open(t, new(output), defaultKeys(s), version311).Store(outputtest.Outage(0, 1), allowed)
	sub.expectRecords(readingTopic, allowed)
}
