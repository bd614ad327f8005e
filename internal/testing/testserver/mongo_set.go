package testserver

import (
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// MongoSet is a real replica set of three. It holds no election by itself within
// a test's time, so that a loaded machine moves no primary; see [MongoSet.Elect].
type MongoSet struct {
	// URI names all the members.
	URI     string
	Members []*MongoServer

	t testing.TB
}

// MongoReplicaSet starts a set whose members take any further arguments, and whose first is the primary.
func MongoReplicaSet(t testing.TB, args ...string) *MongoSet {
	t.Helper()
	s := &MongoSet{t: t}
	var hosts []string
	var members bson.A
	for i := range 3 {
		m := Mongo(t, append([]string{"--replSet", "plant", "--oplogSize", "64"}, args...)...)
		host := strings.TrimPrefix(m.URI, "mongodb://")
		s.Members = append(s.Members, m)
		hosts = append(hosts, host)
		members = append(members, bson.M{"_id": i, "host": host})
	}
	s.URI = fmt.Sprintf("mongodb://%s/?replicaSet=plant", strings.Join(hosts, ","))
	settings := bson.M{"electionTimeoutMillis": 600_000, "heartbeatIntervalMillis": 200}
	config := bson.M{"_id": "plant", "members": members, "settings": settings}
	if err := s.Members[0].Admin("replSetInitiate", config); err != nil {
		t.Fatal(err)
	}
	s.Elect(0)
	for _, m := range s.Members[1:] {
		Eventually(t, "a secondary", func() bool { return m.hasRole("secondary") })
	}
	return s
}

// Elect makes a member the primary, and waits until it takes writes.
func (s *MongoSet) Elect(member int) {
	s.t.Helper()
	m := s.Members[member]
	Eventually(s.t, "the election", func() bool {
		_ = m.Admin("replSetStepUp", 1) // it loses the election until it has caught up
		return m.hasRole("isWritablePrimary")
	})
}

// Admin runs a command, with any further elements, on the database "admin".
func (s *MongoServer) Admin(command string, value any, rest ...bson.E) error {
	document := append(bson.D{{Key: command, Value: value}}, rest...)
	return s.client.Database("admin").RunCommand(s.t.Context(), document).Err()
}

// hasRole reports whether the server's answer to "hello" has this flag set.
func (s *MongoServer) hasRole(role string) bool {
	hello, err := s.client.Database("admin").RunCommand(s.t.Context(), bson.M{"hello": 1}).Raw()
	if err != nil {
		return false
	}
	isSet, _ := hello.Lookup(role).BooleanOK()
	return isSet
}
