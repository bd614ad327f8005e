package summary

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// block is the packed cells of a bundle's series for the time from start until just before until. One series can be
// unpacked without the others.
type block struct {
	start, until int64
	// level is the [aging.Level] that all its cells have, or 0.
	level int
	data  []byte
}

// blockEncoder packs one series after another, so that only the cells of one are in memory at a time.
// It keeps its buffers from block to block.
type blockEncoder struct {
	start   int64
	counter bool

	facts    []string
	outlines [][]byte
	sections []byte

	outline, section bitWriter
	scratch          []float64
}

func (e *blockEncoder) begin(start int64, counter bool) {
	e.start = start
	e.counter = counter
	e.facts = e.facts[:0]
	e.outlines = e.outlines[:0]
	e.sections = e.sections[:0]
}

// add packs the cells of the next series.
func (e *blockEncoder) add(cells []Cell) {
	if len(cells) == 0 {
		e.sections = appendItem(e.sections, nil)
		return
	}
	e.outline.reset()
	e.section.reset()
	var indexes sequence
	writeOutline(&e.outline, e.start, cells, func(facts string) { e.section.unsigned(&indexes, e.indexOfFacts(facts)) })
	e.scratch = writeValues(&e.section, e.counter, cells, e.scratch)

	e.sections = appendItem(e.sections, e.section.finish())
	e.sections = binary.AppendUvarint(e.sections, e.indexOfOutline(e.outline.finish()))
}

func (e *blockEncoder) indexOfFacts(facts string) uint64 {
	i := slices.Index(e.facts, facts)
	if i < 0 {
		i = len(e.facts)
		e.facts = append(e.facts, facts)
	}
	return uint64(i)
}

func (e *blockEncoder) indexOfOutline(outline []byte) uint64 {
	i := slices.IndexFunc(e.outlines, func(known []byte) bool { return bytes.Equal(known, outline) })
	if i < 0 {
		i = len(e.outlines)
		e.outlines = append(e.outlines, bytes.Clone(outline))
	}
	return uint64(i)
}

// finish returns the block's data.
func (e *blockEncoder) finish() []byte {
	var facts, outlines []byte
	previous := ""
	for _, text := range e.facts {
		facts = appendText(facts, text, previous)
		previous = text
	}
	for _, outline := range e.outlines {
		outlines = appendItem(outlines, outline)
	}
	data := make([]byte, 0, len(facts)+len(outlines)+len(e.sections)+2*binary.MaxVarintLen32)
	data = appendItem(data, facts)
	data = appendItem(data, outlines)
	return append(data, e.sections...)
}

// appendCells appends the cells of the series with an index. A series that the bundle did not have yet has none.
func (k *block) appendCells(cells []Cell, index int, counter bool) ([]Cell, error) {
	d := itemReader{rest: k.data}
	facts := factsTable{packed: d.item()}
	outlines := itemReader{rest: d.item()}
	var section []byte
	var outlineIndex uint64
	for i := 0; i <= index; i++ {
		section = nil
		if len(d.rest) > 0 {
			section = d.item()
		}
		if len(section) > 0 {
			outlineIndex = d.number()
		}
	}
	if d.failed {
		return nil, errDamaged
	}
	if len(section) == 0 {
		return cells, nil
	}
	outline := bitReader{buf: outlines.item()}
	for ; outlineIndex > 0 && !outlines.failed; outlineIndex-- {
		outline.buf = outlines.item()
	}

	first := len(cells)
	if first > 0 {
		facts.last = cells[first-1].Facts
	}
	values := bitReader{buf: section}
	var indexes sequence
	cells = readOutline(cells, &outline, k.start, func() string { return facts.at(values.unsigned(&indexes)) })
	if outlines.failed || facts.failed || outline.remaining() < 0 {
		return nil, errDamaged
	}
	readValues(&values, counter, cells[first:])
	if values.remaining() < 0 {
		return nil, errDamaged
	}
	return cells, nil
}

// overlay is appendCells for a block that is newer than the cells from first on. It replaces those that reach into its
// time.
func (k *block) overlay(cells []Cell, first, index int, counter bool) ([]Cell, error) {
	if len(cells) == first || cells[len(cells)-1].Last() < k.start {
		return k.appendCells(cells, index, counter)
	}
	kept := slices.DeleteFunc(cells[first:], func(c Cell) bool { return c.Overlaps(k.start, k.until-1) })
	cells, err := k.appendCells(cells[:first+len(kept)], index, counter)
	if err != nil {
		return nil, err
	}
	sortCells(cells[first:])
	return cells, nil
}

func sortCells(cells []Cell) {
	for i := 1; i < len(cells); i++ {
		if cells[i].First < cells[i-1].First {
			slices.SortStableFunc(cells, func(a, b Cell) int { return cmp.Compare(a.First, b.First) })
			return
		}
	}
}

// factsTable unpacks a block's facts as they are asked for.
type factsTable struct {
	packed []byte
	// last is the text that was returned last. It is returned again if it is equal, because strings that share their
	// bytes compare at once.
	last   string
	failed bool
}

// usualFactsBytes is enough for the facts of most points.
const usualFactsBytes = 256

func (t *factsTable) at(index uint64) string {
	d := itemReader{rest: t.packed}
	text := make([]byte, 0, usualFactsBytes)
	for i := uint64(0); i <= index && !d.failed; i++ {
		text = d.text(text)
	}
	t.failed = t.failed || d.failed
	if string(text) != t.last {
		t.last = string(text)
	}
	return t.last
}
