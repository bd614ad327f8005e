package table

import (
	"encoding/xml"
	"errors"
	"io"

	"golang.org/x/net/html/charset"
)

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
