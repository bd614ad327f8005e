package table

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// The library builds a model of the styles and of the shared texts, and a whole
// row at a time, however large they are. So a workbook is measured first, in
// little memory, and the library is given only the parts that were measured.

// These limits are far above what a spreadsheet program writes.
const (
	maxTokenBytes    = 1 << 20
	maxDepth         = 100
	maxCellElements  = 10_000
	maxModelElements = 500_000 // in the styles, the list of sheets and the links together
)

const (
	sharedTextsPart = "xl/sharedstrings.xml"
	stylesPart      = "xl/styles.xml"
)

// partChecker measures the parts of one workbook.
type partChecker struct {
	limits
	sharedLengths []int // of each shared text
	modelElements int
}

// checkedParts returns a workbook with only the parts that a table needs, if they are within the limits.
func checkedParts(data []byte, l limits) ([]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, notAWorkbookError(err)
	}
	if err := checkDirectory(archive.File, l); err != nil {
		return nil, err
	}
	// The shared texts come first, since the sheets refer to them.
	parts := archive.File
	if i := slices.IndexFunc(parts, func(f *zip.File) bool { return partName(f) == sharedTextsPart }); i >= 0 {
		parts[0], parts[i] = parts[i], parts[0]
	}
	var kept bytes.Buffer
	out := zip.NewWriter(&kept)
	c := &partChecker{limits: l}
	for _, part := range parts {
		err := c.copyIfNeeded(part, out)
		if tooLarge, ok := errors.AsType[*Error](err); ok {
			return nil, tooLarge
		}
		if err != nil {
			return nil, notAWorkbookError(fmt.Errorf("%.100s: %w", part.Name, err))
		}
	}
	err = out.Close()
	return kept.Bytes(), err
}

func (c *partChecker) copyIfNeeded(part *zip.File, out *zip.Writer) error {
	needed, err := c.measure(part)
	if err != nil || !needed {
		return err
	}
	return out.Copy(part)
}

// checkDirectory checks the archive's total unpacked size, and that it has at most one list of shared texts. The
// declared sizes can be trusted, since package zip fails to read a part that is larger than declared.
func checkDirectory(parts []*zip.File, l limits) error {
	left := uint64(l.unpackedBytes)
	sharedLists := 0
	for _, part := range parts {
		if part.UncompressedSize64 > left {
			return errorAt(0, "unpacked, the workbook exceeds the limit of %d MiB; save the sheet alone, or as CSV", l.unpackedBytes>>20)
		}
		left -= part.UncompressedSize64
		if partName(part) == sharedTextsPart {
			sharedLists++
		}
	}
	if sharedLists > 1 {
		return notAWorkbookError(errors.New("it has two lists of shared texts"))
	}
	return nil
}

// partName spells a part's name as the library compares it.
func partName(part *zip.File) string {
	return strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))
}

func notAWorkbookError(err error) error {
	return errorAt(0, "the file is not a whole .xlsx workbook: %.300s", err.Error())
}

// measure checks a part against the limits, and reports whether a table needs it. Pictures, charts and the like are not
// needed.
func (c *partChecker) measure(part *zip.File) (needed bool, err error) {
	content, err := part.Open()
	if err != nil {
		return false, err
	}
	defer content.Close()
	tokens := newTokenReader(content)
	root, rootErr := tokens.root()
	name := partName(part)
	switch {
	case rootErr != nil && (name == sharedTextsPart || name == stylesPart) && part.UncompressedSize64 > 0:
		return false, rootErr
	case name == sharedTextsPart:
		return true, c.sharedTexts(tokens)
	case root == "worksheet" || root == "chartsheet" || root == "dialogsheet" || root == "macrosheet":
		return true, c.sheet(tokens)
	case root == "workbook" || root == "styleSheet" || root == "Relationships" || root == "Types":
		return true, c.model(tokens)
	}
	return false, nil
}

func (c *partChecker) model(tokens *tokenReader) error {
	for tokens.depth > 0 {
		token, err := tokens.next()
		if err != nil {
			return err
		}
		if _, ok := token.(xml.StartElement); ok {
			c.modelElements++
		}
		if c.modelElements > maxModelElements {
			return errorAt(0, "the workbook has too many styles, names or links; save the sheet as CSV")
		}
	}
	return nil
}

func (c *partChecker) sharedTexts(tokens *tokenReader) error {
	texts := c.forSheet()
	for tokens.depth > 0 {
		token, err := tokens.next()
		if err != nil {
			return err
		}
		switch t := token.(type) {
		case xml.StartElement:
			if t.Name.Local == "si" && tokens.depth == 2 {
				c.sharedLengths = append(c.sharedLengths, 0)
			}
			// Each separately formatted run within a text takes as much memory as a whole text, so it counts as a cell.
			if tokens.depth == 2 || (tokens.depth == 3 && t.Name.Local != "t") {
				err = texts.spend(0, 1, 0)
			}
		case xml.CharData:
			if last := len(c.sharedLengths) - 1; last >= 0 && tokens.depth > 2 {
				c.sharedLengths[last] += len(t)
			}
			err = texts.spend(0, 0, len(bytes.TrimSpace(t)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sheet counts a sheet's cells and text. It reads to the end of the part, past the root element, because the library
// may do so too.
func (c *partChecker) sheet(tokens *tokenReader) error {
	cells := c.forSheet()
	for {
		token, err := tokens.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		start, _ := token.(xml.StartElement)
		if start.Name.Local != "c" {
			continue
		}
		length, err := c.cell(tokens, start)
		if err != nil {
			return err
		}
		if err := cells.spend(0, 1, length); err != nil {
			return err
		}
	}
}

// cell reads to the end of a cell, and returns the length of its text.
func (c *partChecker) cell(tokens *tokenReader, start xml.StartElement) (int, error) {
	shared := slices.ContainsFunc(start.Attr, func(a xml.Attr) bool { return a.Name.Local == "t" && a.Value == "s" })
	var (
		length, elements int
		inside           string // the element that holds the next text
	)
	depth := tokens.depth
	for tokens.depth >= depth {
		token, err := tokens.next()
		if err != nil {
			return 0, err
		}
		switch t := token.(type) {
		case xml.StartElement:
			inside = t.Name.Local
			elements++
		case xml.EndElement:
			inside = ""
		case xml.CharData:
			if inside == "t" || (inside == "v" && !shared) {
				length += len(t)
			}
		}
		if elements > maxCellElements {
			return 0, errors.New("a cell has too many parts")
		}
		if shared && inside == "v" {
			sharedLength, err := c.sharedLength(tokens)
			if err != nil {
				return 0, err
			}
			length += sharedLength
			inside = ""
		}
	}
	return length, nil
}

// sharedLength reads to the end of a <v>, and returns the length of the shared text that it names.
func (c *partChecker) sharedLength(tokens *tokenReader) (int, error) {
	var number []byte
	for {
		token, err := tokens.next()
		if err != nil {
			return 0, err
		}
		if _, ended := token.(xml.EndElement); ended {
			break
		}
		text, ok := token.(xml.CharData)
		if !ok || len(number) > 0 {
			return 0, errors.New("a cell names its shared text with more than a number")
		}
		number = bytes.Clone(text)
	}
	if len(number) == 0 {
		return 0, nil
	}
	index, err := strconv.Atoi(string(bytes.TrimSpace(number)))
	if err != nil || index < 0 || index >= len(c.sharedLengths) {
		// The library would take the cell for empty.
		return 0, errors.New("a cell names a shared text that is missing")
	}
	return c.sharedLengths[index], nil
}
