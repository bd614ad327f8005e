package pointfile

import (
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
)

// checkNames refuses the names that the agent would refuse. The agent checks them
// too, but cannot say on which line a bad one is.
func (f *File) checkNames() {
	firstLine := map[string]int{}
	for _, e := range f.Entries {
		name := e.Values["name"]
		where := e.Where("name")
		switch {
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
		case firstLine[name] != 0:
			f.Refuse(e.Line, "%s: %q is already the name of the point on line %d; rename one", where, name, firstLine[name])
		default:
			firstLine[name] = e.Line
		}
	}
}
