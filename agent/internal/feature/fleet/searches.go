package fleet

import (
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

const (
	searchesFile = "fleet-searches.json"
	// searchOverlap is how far a search reaches back into the last one, which could not judge the slots that were still due.
	searchOverlap = 24 * time.Hour
)

// searches says when this member last searched each link for lost slots. While the fleet keeps its data folders, the
// history before that has lost nothing more, and is not read again.
type searches struct {
	// Folders is as in a [lineup].
	Folders string `json:"folders"`
	// Links lists the links by the time of their last search, in Unix seconds.
	Links map[int64][]string `json:"links"`
}

// loadSearches returns none if the file cannot be read, or is about other data folders.
func loadSearches(dataDir, folders string) searches {
	var saved searches
	text, err := os.ReadFile(filepath.Join(dataDir, searchesFile))
	if err != nil || json.Unmarshal(text, &saved) != nil || saved.Folders != folders || saved.Links == nil {
		return searches{Folders: folders, Links: map[int64][]string{}}
	}
	return saved
}

// plan lists some links by the time from which they must be searched.
func (s searches) plan(links []string, now time.Time) map[time.Time][]string {
	starts := map[string]time.Time{}
	for at, searched := range s.Links {
		if at > now.Unix() { // The clock has been wrong.
			continue
		}
		for _, link := range searched {
			starts[link] = time.Unix(at, 0).Add(-searchOverlap)
		}
	}
	plan := map[time.Time][]string{}
	for _, link := range links {
		from, ok := starts[link]
		if !ok {
			from = time.Unix(0, math.MinInt64)
		}
		plan[from] = append(plan[from], link)
	}
	return plan
}

// note says that some links, which must be sorted, have been searched up to now.
func (s searches) note(links []string, now time.Time) {
	for at, searched := range s.Links {
		s.Links[at] = slices.DeleteFunc(searched, func(link string) bool {
			_, found := slices.BinarySearch(links, link)
			return found
		})
	}
	s.Links[now.Unix()] = append(s.Links[now.Unix()], links...)
	maps.DeleteFunc(s.Links, func(_ int64, searched []string) bool { return len(searched) == 0 })
}

func (s searches) save(dataDir string) error {
	return sqlite.CreateAtomically(filepath.Join(dataDir, searchesFile), func(draft *os.File) error {
		return json.NewEncoder(draft).Encode(s)
	})
}
