package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

var sections = []string{
	"agent", "inputs", "processors", "outputs", "backfill", "fleet",
	"calendar", "shifts", "tariffs", "virtual_meters", "alerting", "alerts",
}

const sectionsHint = "; a pipeline has [agent], [backfill], [fleet], [alerting], [[alerts]], [calendar], [[shifts]], " +
	"[[tariffs]], [[virtual_meters]], [[inputs.<type>]], [[processors.<type>]] and [[outputs.<type>]]"

// document is a pipeline's parsed files. It hands out their tables without knowing
// what they mean, and collects the mistakes and the secrets that their readers find.
type document struct {
	folder folder
	roots  []*node // one for each file that could be parsed

	mistakes  Mistakes
	secrets   []string
	fileTexts *fileTexts
	checksums map[string]string // of the files that settings name, by path
}

// openDocument parses one TOML file, or a folder of them.
func openDocument(path string) *document {
	d := &document{fileTexts: &fileTexts{}, checksums: map[string]string{}}
	files, folder, err := listFiles(path)
	if err != nil {
		d.mistakes = unreadable(path, err)
		return d
	}

	d.folder = folder
	for _, file := range files {
		root, mistakes := readTOML(file)
		d.add(mistakes)
		if root != nil {
			d.checkSections(root)
			d.roots = append(d.roots, root)
		}
	}
	return d
}

func (d *document) add(mistakes Mistakes) {
	d.mistakes = append(d.mistakes, mistakes...)
}

func (d *document) addf(at location, format string, args ...any) {
	d.mistakes = append(d.mistakes, at.mistake(fmt.Sprintf(format, args...)))
}

// finalMistakes returns the mistakes, sorted and redacted. Call it once all settings are read, since only then are all
// the texts known that must be masked.
func (d *document) finalMistakes() Mistakes {
	mistakes := d.mistakes.Sorted()
	for i, m := range mistakes {
		mistakes[i].Message = d.fileTexts.redact(m.Message)
	}
	return mistakes
}

func (d *document) checkSections(root *node) {
	for key, n := range root.fields {
		if slices.Contains(sections, key) {
			continue
		}
		switch {
		case lookup(agentKeys, key) != nil:
			d.addf(n.location, "%q belongs under [agent]", key)
		case n.scalar != nil:
			d.addf(n.location, "%q stands above the first table%s", key, sectionsHint)
		default:
			d.addf(n.location, "unknown table %q%s", key, cmp.Or(suggest.Hint(key, sections), sectionsHint))
		}
	}
}

func (d *document) hasFleet() bool {
	return slices.ContainsFunc(d.roots, func(root *node) bool { return root.fields["fleet"] != nil })
}

// singleTable returns a checker for the pipeline's one table of this name, such as [agent], or for an empty one.
func (d *document) singleTable(name string) checker {
	var table *node
	for _, root := range d.roots {
		n := root.fields[name]
		if n == nil {
			continue
		}
		if !n.isTable() {
			d.addf(n.location, "write [%s], with single brackets, and its keys under it", name)
			if len(n.items) > 0 {
				n = n.items[0]
			}
		}
		if table != nil {
			d.addf(n.location, "[%s] is already at %s; keep it in one file", name, table.location)
			continue
		}
		table = n
	}
	if table == nil {
		table = &node{}
	}
	return newChecker(d, table, "["+name+"]")
}

// tableList returns the tables of a list such as [[tariffs]], over all files. The noun is for one of them.
func (d *document) tableList(name, noun string) []*node {
	var tables []*node
	for _, root := range d.roots {
		section := root.fields[name]
		if section == nil {
			continue
		}
		if !section.isListOfTables() {
			d.addf(section.location, "write [[%s]], with double brackets, above each %s's keys", name, noun)
			continue
		}
		tables = append(tables, section.items...)
	}
	return tables
}

// checksum returns the SHA-256 of a file's content, or "" if the path is not a readable file.
func (d *document) checksum(path string) string {
	sum, ok := d.checksums[path]
	if !ok {
		sum, _ = Checksum(path) // The plugin says what is wrong with the file.
		d.checksums[path] = sum
	}
	return sum
}
