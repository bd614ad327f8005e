package secret

import (
	"slices"
	"testing"
)

func TestInURL(t *testing.T) {
	for text, want := range map[string][]string{
		"postgres://me:hunter2@db:5432/plant?sslmode=require": {"hunter2"},
		"mongodb://me:hunter2@a:27017,b:27017/?replicaSet=rs": {"hunter2"},
		"redis://:hunter2@db":          {"hunter2"},
		"postgres://me:p%40ss+word@db": {"p%40ss+word", "p@ss+word"},

		// A user who forgets to escape gets an error that quotes the whole URL.
		"postgres://me:p@ss/w:rd#1@db": {"p@ss/w:rd#1"},
		"postgres://me:100%@db":        {"100%"},

		"postgres://db:5432/plant": nil,
		"postgres://me@db:5432":    nil,
		"postgres://me:@db":        nil,
		"mailto:me@plant.example":  nil,
		"":                         nil,
	} {
		if got := InURL(text); !slices.Equal(got, want) {
			t.Errorf("%q has the secrets %q, want %q", text, got, want)
		}
	}
}
