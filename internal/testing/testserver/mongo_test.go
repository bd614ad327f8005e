package testserver

import (
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

func TestMongoKeepsItsDataOverARestart(t *testing.T) {
	s := Mongo(t)
	c := s.Client().Database("plant").Collection("notes", options.Collection().SetWriteConcern(writeconcern.Journaled()))
	if _, err := c.InsertOne(t.Context(), bson.M{"n": 1}); err != nil {
		t.Fatal(err)
	}
	s.Stop()
	s.Start()
	if n, err := c.CountDocuments(t.Context(), bson.M{}); n != 1 || err != nil {
		t.Errorf("there are %d documents, and the error %v", n, err)
	}
}

func TestMongodSaysWhyItLeft(t *testing.T) {
	Need(t, "mongod")
	if _, err := StartMongod(t.TempDir(), "--nonsense"); err == nil || !strings.Contains(err.Error(), "nonsense") {
		t.Errorf("the error is %v", err)
	}
}
