package pointfile

import (
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
)

// checkNames refuses the names that the agent would. The agent has the last word, but it knows no rows.
func (f *File) checkNames() {
	first := map[string]int{}
	for _, e := range f.Entries {
		switch name, where := e.Values["name"], e.Where("name"); {
		case name == "":
			f.Refuse(e.Line, "%s: the point has no name", where)
		case naming.IsReservedColumn(name):
			f.Refuse(e.Line, "%s: %q is reserved, because outputs write a column of that name; rename the point", where, name)
		case naming.HasReservedPrefix(name):
			f.Refuse(e.Line, "%s: %q starts with _, which databases reserve; rename the point", where, name)
		case len(name) > naming.MaxBytes:
			f.Refuse(e.Line, "%s: the name is longer than the limit of %d bytes", where, naming.MaxBytes)
		case naming.CheckText(name) != nil:
			f.Refuse(e.Line, "%s: %q has a backslash or a control character that outputs cannot carry; take it out", where, name)
		case first[name] != 0:
			f.Refuse(e.Line, "%s: %q is already the name of the point on line %d; rename one", where, name, first[name])
		default:
			first[name] = e.Line
		}
	}
}
