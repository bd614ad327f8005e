package mongodb

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/rollcall-agent/rollcall/internal/settings"
)

func TestSettings(t *testing.T) {
	for _, c := range []struct {
		keys keys
		want string
	}{
		{keys{"uri": "mongodb://u:hunter2@127.0.0.1:1,127.0.0.1:2/?replicaSet=a&w=1&tlsCAFile=missing.pem"}, ""},
		{keys{"uri": "mongodb+srv://u:hunter2@a.b.invalid/?srvMaxHosts=2&appName=x"}, ""},
		{keys{"uri": "http://u:hunter2@127.0.0.1"}, "scheme"},
		{keys{"uri": "mongodb://u:hunter2/x@127.0.0.1"}, "slash"},
		{keys{"uri": "mongodb://u:x@hunter2/y@127.0.0.1"}, "%40"},
		{keys{"uri": "mongodb://u:hunter2"}, "uri: "},
		{keys{"uri": "mongodb://u:x@127.0.0.1/?authMechanism=hunter2"}, "uri: "},
		{keys{"uri": "mongodb://127.0.0.1/?w=0"}, "journaled"},
		{keys{"uri": "mongodb://127.0.0.1/?journal=false"}, "journaled"},
		{keys{"database": "a.b"}, "database: "},
		{keys{"database": strings.Repeat("a", 64)}, "database: "},
		{keys{"timeout": 0}, "timeout: "},
	} {
		all := keys{"uri": "mongodb://127.0.0.1", "database": "plant"}
		maps.Copy(all, c.keys)
		_, err := configure(all)
		text := fmt.Sprint(err)
		if (err == nil) != (c.want == "") || !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") {
			t.Errorf("%v: the error is %v, want %q", c.keys, err, c.want)
		}
	}
}

func TestEverySettingHasHelp(t *testing.T) {
	for _, s := range settings.Describe[output]() {
		if s.Help == "" {
			t.Errorf("%s has no help", s.Name)
		}
	}
}

func TestAFailureShowsNoSecret(t *testing.T) {
	c := config{URI: "mongodb://u:hunter%32@127.0.0.1", Database: "plant"}
	got := c.failure("opening", errors.New(c.URI+" and hunter2")).Error()
	if want := `opening the MongoDB database "plant": [uri] and [password]`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestOneErrorThatMayPassMakesAllWait(t *testing.T) {
	raw, err := bson.Marshal(bson.M{"keyPattern": bson.M{"_id": 1}})
	must(t, err)
	duplicate := mongo.BulkWriteError{WriteError: mongo.WriteError{Code: codeDuplicateKey, Raw: raw}}
	for name, bulk := range map[string]mongo.BulkWriteException{
		"a full disk":          {WriteErrors: []mongo.BulkWriteError{duplicate, {WriteError: mongo.WriteError{Index: 1, Code: 14031}}}},
		"an unknown index":     {WriteErrors: []mongo.BulkWriteError{{WriteError: mongo.WriteError{Code: codeDuplicateKey}}}},
		"no majority answered": {WriteErrors: []mongo.BulkWriteError{duplicate}, WriteConcernError: &mongo.WriteConcernError{Code: 64}},
	} {
		duplicates, refused, err := classifyWriteErrors(bulk)
		if err == nil || len(duplicates)+len(refused) > 0 {
			t.Errorf("%s: got %v, %v, %v", name, duplicates, refused, err)
		}
	}
}
