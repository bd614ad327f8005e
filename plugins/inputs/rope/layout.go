package rope

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/frame"
)

type frameSettings struct {
	ByteOrder       string  `help:"of the frame's fields and samples" default:"big" choices:"big,little"`
	AddressAt       int     `help:"the offset of the sensor's address" default:"0" min:"0" max:"65535"`
	AddressSize     int     `help:"its bytes; 0 if there is none" default:"1" min:"0" max:"4"`
	FunctionAt      int     `help:"the offset of the function code" default:"1" min:"0" max:"65535"`
	FunctionSize    int     `help:"its bytes; 0 if there is none" default:"1" min:"0" max:"4"`
	DataFunction    uint32  `help:"the function code of a frame of samples" default:"4"`
	StatusAt        int     `help:"the offset of the sensor's status" default:"2" min:"0" max:"65535"`
	StatusSize      int     `help:"its bytes; 0 if there is none" default:"1" min:"0" max:"4"`
	Index           string  `help:"what the index counts; with none, loss cannot be detected" default:"samples" choices:"samples,frames,none"`
	IndexAt         int     `help:"the offset of the index" default:"3" min:"0" max:"65535"`
	IndexSize       int     `help:"its bytes" default:"4" min:"1" max:"8"`
	IndexOrder      string  `help:"its byte order, if not byte_order" choices:"big,little" example:"\"little\""`
	FirstIndex      uint64  `help:"the index at which the sensor starts each run" default:"0"`
	FreeRunning     bool    `help:"the index goes on from run to run, so a run's first frame is its sample 0" default:"false"`
	CountAt         int     `help:"the offset of the number of samples" default:"7" min:"0" max:"65535"`
	CountSize       int     `help:"its bytes; with 0, the datagram's length tells" default:"2" min:"0" max:"4"`
	CountOrder      string  `help:"its byte order, if not byte_order" choices:"big,little" example:"\"little\""`
	PositionAt      int     `help:"the offset of an encoder's count at the frame's first sample" default:"9" min:"0" max:"65535"`
	PositionSize    int     `help:"its bytes; 0 if there is none" default:"0" min:"0" max:"4"`
	PositionOrder   string  `help:"its byte order, if not byte_order" choices:"big,little" example:"\"little\""`
	PositionMM      float64 `toml:"position_mm" help:"the rope's travel for each count; negative if it counts down" example:"0.01"`
	SamplesAt       int     `help:"the offset of the first sample" default:"9" min:"0" max:"65535"`
	SamplesPerFrame int     `help:"the samples in every frame, needed when the index counts frames; 0 if it varies" default:"0" min:"0" max:"32767"`
	Encoding        string  `help:"of each channel of a sample" default:"int16" choices:"int16,uint16,float16"`
	SampleOrder     string  `help:"the samples' byte order, if not byte_order" choices:"big,little" example:"\"little\""`
	Padding         int     `help:"the bytes between the last sample and the checksum" default:"0" min:"0" max:"65535"`
	Checksum        string  `help:"what ends the frame" default:"crc16-modbus" choices:"crc16-modbus,crc16-arc,crc16-ccitt-false,crc16-xmodem,crc16-kermit,crc16-x25,crc16-mcrf4xx,crc16-dnp,crc16-usb,crc16-maxim,crc32,sum8,xor8,none"`
	ChecksumOrder   string  `help:"its byte order" default:"little" choices:"big,little"`
	ChecksumFrom    int     `help:"the offset of the first byte that it covers" default:"0" min:"0" max:"65535"`
	MaxSize         int     `help:"the bytes in the longest frame; a longer datagram is a bad frame" default:"9000" min:"16" max:"65535"`
}

const bytesPerChannel = 2

// compile returns the layout, and says in words what lies where.
func (f *frameSettings) compile(channels int, invalid invalidFunc) (*frame.Layout, string) {
	little := func(order string) bool { return cmp.Or(order, f.ByteOrder) == "little" }
	layout := &frame.Layout{
		Address:        frame.Field{At: f.AddressAt, Size: f.AddressSize, Little: little("")},
		Function:       frame.Field{At: f.FunctionAt, Size: f.FunctionSize, Little: little("")},
		Status:         frame.Field{At: f.StatusAt, Size: f.StatusSize, Little: little("")},
		Index:          frame.Field{At: f.IndexAt, Size: f.IndexSize, Little: little(f.IndexOrder)},
		Count:          frame.Field{At: f.CountAt, Size: f.CountSize, Little: little(f.CountOrder)},
		Position:       frame.Field{At: f.PositionAt, Size: f.PositionSize, Little: little(f.PositionOrder)},
		DataFunction:   uint64(f.DataFunction),
		SamplesAt:      f.SamplesAt,
		SampleSize:     bytesPerChannel * channels,
		LittleSamples:  little(f.SampleOrder),
		FixedCount:     f.SamplesPerFrame,
		Padding:        f.Padding,
		ChecksumFrom:   f.ChecksumFrom,
		LittleChecksum: little(f.ChecksumOrder),
	}
	var known bool
	layout.Checksum, known = frame.ChecksumNamed(f.Checksum)
	if !known {
		invalid("frame.checksum", "%q is not a checksum", f.Checksum)
	}
	if f.Index == "none" {
		layout.Index.Size = 0
	}

	f.checkIndex(invalid)
	if f.FunctionSize > 0 && !fitsInBytes(uint64(f.DataFunction), f.FunctionSize) {
		invalid("frame.data_function", "%d does not fit in function_size = %d", f.DataFunction, f.FunctionSize)
	}
	if f.CountSize > 0 && !fitsInBytes(uint64(f.SamplesPerFrame), f.CountSize) {
		invalid("frame.samples_per_frame", "%d does not fit in count_size = %d", f.SamplesPerFrame, f.CountSize)
	}
	if f.ChecksumFrom > f.SamplesAt {
		invalid("frame.checksum_from", "the checksum must cover the samples, which start at %d", f.SamplesAt)
	}
	minSize := f.SamplesAt + max(f.SamplesPerFrame, 1)*layout.SampleSize + f.Padding + layout.Checksum.Size
	if minSize > f.MaxSize {
		invalid("frame.max_size", "a frame takes at least %d bytes, which is more than %d", minSize, f.MaxSize)
	}
	fields := checkFields(layout, invalid)
	text := fmt.Sprintf("frame: %s%s samples from byte %d, checksum %s", fields, f.Encoding, f.SamplesAt, f.Checksum)
	return layout, text
}

func (f *frameSettings) checkIndex(invalid invalidFunc) {
	switch {
	case f.Index == "frames" && f.SamplesPerFrame == 0:
		invalid("frame.samples_per_frame",
			"is needed when the index counts frames, to know how many samples a lost frame held")
	case f.Index == "samples" && f.IndexSize == 1:
		invalid("frame.index_size", `one byte is too few to count samples; for a frame counter, set index = "frames"`)
	case f.Index == "none" && f.FreeRunning:
		invalid("frame.free_running", `has no meaning with index = "none"`)
	}
	switch {
	case f.FirstIndex != 0 && (f.FreeRunning || f.Index == "none"):
		invalid("frame.first_index", `has no meaning with free_running or with index = "none"`)
	case !fitsInBytes(f.FirstIndex, f.IndexSize):
		invalid("frame.first_index", "%d does not fit in index_size = %d", f.FirstIndex, f.IndexSize)
	}
}

// checkFields refuses fields that overlap, and lists them all.
func checkFields(layout *frame.Layout, invalid invalidFunc) string {
	names := []string{"address", "function", "status", "index", "count", "position"}
	fields := []frame.Field{layout.Address, layout.Function, layout.Status, layout.Index, layout.Count, layout.Position}
	var words strings.Builder
	for i, f := range fields {
		if f.Size == 0 {
			continue
		}
		fmt.Fprintf(&words, "%s in %s, ", names[i], describeBytes(f))
		path := "frame." + names[i] + "_at"
		if f.At+f.Size > layout.SamplesAt {
			invalid(path, "the %s, in %s, must end before the samples, which start at %d",
				names[i], describeBytes(f), layout.SamplesAt)
		}
		for j, g := range fields[:i] {
			if g.Size > 0 && f.At < g.At+g.Size && g.At < f.At+f.Size {
				invalid(path, "the %s, in %s, overlaps the %s, in %s",
					names[i], describeBytes(f), names[j], describeBytes(g))
			}
		}
	}
	return words.String()
}

func describeBytes(f frame.Field) string {
	if f.Size == 1 {
		return fmt.Sprintf("byte %d", f.At)
	}
	return fmt.Sprintf("bytes %d to %d", f.At, f.At+f.Size-1)
}

func fitsInBytes(n uint64, size int) bool { return n>>(8*uint(size)) == 0 }
