package settings

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
)

// Mistake is an error in the setting at Path, such as "points[2].register".
type Mistake struct {
	Path string
	Err  error
	// File and Line place a mistake inside a file that the setting names.
	File string
	Line int
}

func (m *Mistake) Error() string { return m.Path + ": " + m.Err.Error() }
func (m *Mistake) Unwrap() error { return m.Err }

// Mistakes takes apart an error made with [errors.Join]. A part that names no
// setting gets an empty path.
func Mistakes(err error) []*Mistake {
	switch e := err.(type) { //nolint:errorlint // a wrapped error is one message, and is kept whole
	case nil:
		return nil
	case *Mistake:
		return []*Mistake{e}
	case interface{ Unwrap() []error }:
		var mistakes []*Mistake
		for _, part := range e.Unwrap() {
			mistakes = append(mistakes, Mistakes(part)...)
		}
		return mistakes
	}
	return []*Mistake{{Err: err}}
}

// Decode fills the struct that target points to from a JSON object, and gives
// absent settings their defaults. It reports every [Mistake], joined.
func Decode(object []byte, target any) error {
	return decodeStruct(object, reflect.ValueOf(target).Elem(), "", true)
}

// Override replaces only the settings that the object names. It never writes
// through a slice, map or pointer, so target can be a shallow copy.
func Override(object []byte, target any) error {
	return decodeStruct(object, reflect.ValueOf(target).Elem(), "", false)
}

func decodeStruct(object []byte, v reflect.Value, prefix string, withDefaults bool) error {
	var given map[string]json.RawMessage
	if len(object) > 0 {
		if err := json.Unmarshal(object, &given); err != nil {
			return fmt.Errorf("reading settings: %w", err)
		}
	}

	var errs []error
	for _, f := range settingFields(v.Type()) {
		key := keyOf(f)
		field := v.FieldByIndex(f.Index)
		raw, ok := given[key]
		if !ok && withDefaults {
			raw, ok = defaultOf(f)
		}
		if !ok {
			continue
		}
		field.SetZero()
		errs = append(errs, decode(raw, field, prefix+key))
	}
	return errors.Join(errs...)
}

// defaultOf returns the JSON that stands for an absent setting, if there is any.
func defaultOf(f reflect.StructField) (json.RawMessage, bool) {
	if f.Tag.Get("default") != "" {
		s := describeField(f)
		value, _ := Parse(s.Type, s.Default) // describeField has tried it.
		raw, _ := json.Marshal(value)        // Parse returns only finite scalars.
		return raw, true
	}
	if f.Type.Kind() == reflect.Struct && !isText(f.Type) {
		return json.RawMessage("{}"), true // Its own fields may have defaults.
	}
	return nil, false
}

func decode(raw json.RawMessage, v reflect.Value, path string) error {
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return decode(raw, v.Elem(), path)
	case isText(v.Type()):
		return decodeText(raw, v, path)
	case v.Kind() == reflect.Struct:
		return decodeStruct(raw, v, path+".", true)
	case v.Kind() == reflect.Slice:
		return decodeList(raw, v, path)
	}
	if err := json.Unmarshal(raw, v.Addr().Interface()); err != nil {
		return &Mistake{Path: path, Err: rangeError(v)}
	}
	return nil
}

func decodeText(raw json.RawMessage, v reflect.Value, path string) error {
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return &Mistake{Path: path, Err: err}
	}
	target := v.Addr().Interface().(encoding.TextUnmarshaler) // The caller has checked isText.
	if err := target.UnmarshalText([]byte(text)); err != nil {
		return &Mistake{Path: path, Err: err}
	}
	return nil
}

// rangeError says what v can hold, and not what it was given, which may be a secret.
func rangeError(v reflect.Value) error {
	switch {
	case v.CanUint():
		return fmt.Errorf("must be from 0 to %d", uint64(math.MaxUint64)>>(64-v.Type().Bits()))
	case v.CanInt():
		limit := int64(math.MaxInt64) >> (64 - v.Type().Bits())
		return fmt.Errorf("must be from %d to %d", -limit-1, limit)
	}
	return fmt.Errorf("the value does not fit a %s", v.Type().Kind())
}

func decodeList(raw json.RawMessage, v reflect.Value, path string) error {
	var items []json.RawMessage
	if err := json.Unmarshal(raw, &items); err != nil {
		return &Mistake{Path: path, Err: err}
	}

	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	var errs []error
	for i, item := range items {
		if string(item) == "null" {
			continue // The agent has reported this item, and null keeps its place.
		}
		errs = append(errs, decode(item, v.Index(i), fmt.Sprintf("%s[%d]", path, i)))
	}
	return errors.Join(errs...)
}
