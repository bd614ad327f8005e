package config

import (
	"fmt"

	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// A reload reads a list in the running agent. These bound what a list can become
// there, beyond the cells that package table has counted.
const (
	maxListMistakes      = 1000
	maxListVariableBytes = 16 << 20
	maxListTagBytes      = 128 << 20
	// tagOverhead is about what a tag takes in a device's map, besides its text.
	tagOverhead = 40
)

// sizeProblem says why a list would take too much memory as devices, or returns "".
func (il *inputLoader) sizeProblem(t *table.Table, columns []listColumn) string {
	var rowTagBytes, variableBytes int64
	for name, value := range il.tags {
		rowTagBytes += int64(tagOverhead + len(name) + len(value))
	}
	for _, column := range columns {
		if column.tag != "" {
			rowTagBytes += int64(tagOverhead + len(column.tag))
		}
	}
	if rowTagBytes*int64(len(t.Rows)) > maxListTagBytes {
		return fmt.Sprintf("the tags of its %d devices take more than the limit of %d MiB; use fewer or shorter tags", len(t.Rows), maxListTagBytes>>20)
	}

	lengths := map[string]int{}
	for _, row := range t.Rows {
		for _, cell := range row.Cells {
			for _, variable := range reference.FindAllString(cell, -1) {
				if _, known := lengths[variable]; !known {
					text, _ := il.loader.folder.expand(variable) // a mistake in it is reported with its row
					lengths[variable] = len(text)
				}
				variableBytes += int64(lengths[variable])
				if variableBytes > maxListVariableBytes {
					return fmt.Sprintf("by line %d, the ${…} in its cells stand for more than the limit of %d MiB; give a long value once, on the input", row.Line, maxListVariableBytes>>20)
				}
			}
		}
	}
	return ""
}
