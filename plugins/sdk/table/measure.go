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

	"golang.org/x/net/html/charset"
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

// meter measures the parts of one workbook.
type meter struct {
	limits
	sharedLengths []int // of each shared text
	modelElements int
}

// measuredParts returns a workbook with only the parts that a table needs, if they are within the limits.
func measuredParts(data []byte, l limits) ([]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, notAWorkbook(err)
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
	m := &meter{limits: l}
	for _, part := range parts {
		needed, err := m.measure(part)
		if err == nil && needed {
			err = out.Copy(part)
		}
		if tooLarge, ok := errors.AsType[*Error](err); ok {
			return nil, tooLarge
		}
		if err != nil {
			return nil, notAWorkbook(fmt.Errorf("%.100s: %w", part.Name, err))
		}
	}
	err = out.Close()
	return kept.Bytes(), err
}

// checkDirectory can trust the sizes, since package zip fails a part that is larger than it says.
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
		return notAWorkbook(errors.New("it has two lists of shared texts"))
	}
	return nil
}

// partName spells a part's name as the library compares it.
func partName(part *zip.File) string {
	return strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))
}

func notAWorkbook(err error) error {
	return errorAt(0, "the file is not a whole .xlsx workbook: %.300s", err.Error())
}

// measure reports whether a table needs the part. Pictures, charts and the like it does not.
func (m *meter) measure(part *zip.File) (needed bool, err error) {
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
		return true, m.sharedTexts(tokens)
	case root == "worksheet" || root == "chartsheet" || root == "dialogsheet" || root == "macrosheet":
		return true, m.sheet(tokens)
	case root == "workbook" || root == "styleSheet" || root == "Relationships" || root == "Types":
		return true, m.model(tokens)
	}
	return false, nil
}

func (m *meter) model(tokens *tokenReader) error {
	for tokens.depth > 0 {
		token, err := tokens.next()
		if err != nil {
			return err
		}
		if _, ok := token.(xml.StartElement); ok {
			m.modelElements++
		}
		if m.modelElements > maxModelElements {
			return errorAt(0, "the workbook has too many styles, names or links; save the sheet as CSV")
		}
	}
	return nil
}

func (m *meter) sharedTexts(tokens *tokenReader) error {
	texts := m.forSheet()
	for tokens.depth > 0 {
		token, err := tokens.next()
		if err != nil {
			return err
		}
		switch t := token.(type) {
		case xml.StartElement:
			if t.Name.Local == "si" && tokens.depth == 2 {
				m.sharedLengths = append(m.sharedLengths, 0)
			}
			// Each run in a font of its own takes as much memory as a text does.
			if tokens.depth == 2 || tokens.depth == 3 && t.Name.Local != "t" {
				err = texts.spend(0, 1, 0)
			}
		case xml.CharData:
			if last := len(m.sharedLengths) - 1; last >= 0 && tokens.depth > 2 {
				m.sharedLengths[last] += len(t)
			}
			err = texts.spend(0, 0, len(bytes.TrimSpace(t)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sheet reads to the end of the part, as the library may.
func (m *meter) sheet(tokens *tokenReader) error {
	cells := m.forSheet()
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
		length, err := m.cell(tokens, start)
		if err != nil {
			return err
		}
		if err := cells.spend(0, 1, length); err != nil {
			return err
		}
	}
}

// cell reads to the end of a cell, and returns the length of its text.
func (m *meter) cell(tokens *tokenReader, start xml.StartElement) (int, error) {
	shared := slices.ContainsFunc(start.Attr, func(a xml.Attr) bool { return a.Name.Local == "t" && a.Value == "s" })
	var (
		length, elements int
		inside           string // the element that holds the next text
	)
	for depth := tokens.depth; tokens.depth >= depth; {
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
			if inside == "t" || inside == "v" && !shared {
				length += len(t)
			}
		}
		if elements > maxCellElements {
			return 0, errors.New("a cell has too many parts")
		}
		if shared && inside == "v" {
			sharedLength, err := m.sharedLength(tokens)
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
func (m *meter) sharedLength(tokens *tokenReader) (int, error) {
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
	if err != nil || index < 0 || index >= len(m.sharedLengths) {
		// The library would take the cell for empty.
		return 0, errors.New("a cell names a shared text that is missing")
	}
	return m.sharedLengths[index], nil
}

// tokenReader reads XML in bounded memory.
type tokenReader struct {
	source  *io.LimitedReader
	decoder *xml.Decoder
	depth   int
}

func newTokenReader(r io.Reader) *tokenReader {
	source := &io.LimitedReader{R: r}
	decoder := xml.NewDecoder(source)
	decoder.CharsetReader = charset.NewReaderLabel
	return &tokenReader{source: source, decoder: decoder}
}

func (r *tokenReader) next() (xml.Token, error) {
	r.source.N = maxTokenBytes
	token, err := r.decoder.RawToken()
	switch token.(type) {
	case xml.StartElement:
		r.depth++
	case xml.EndElement:
		r.depth--
	}
	switch {
	case r.source.N == 0:
		return nil, errors.New("a text or a tag is too long")
	case r.depth > maxDepth || r.depth < 0:
		return nil, errors.New("its elements are not nested as they should be")
	}
	return token, err
}

// root returns the name of the first element.
func (r *tokenReader) root() (string, error) {
	for {
		token, err := r.next()
		if err != nil {
			return "", err
		}
		if start, ok := token.(xml.StartElement); ok {
			return start.Name.Local, nil
		}
	}
}
