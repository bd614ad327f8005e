package wire

import (
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/proto"
)

func randomAnswers(random *rand.Rand) []byte {
	m := &Answers{Values: &Values{}}
	for range random.IntN(8) {
		m.Devices = append(m.Devices, random.Uint32())
		m.Values.Types = append(m.Values.Types, byte(random.IntN(6)))
		m.Values.Floats = append(m.Values.Floats, random.NormFloat64())
		m.Values.Ints = append(m.Values.Ints, int64(random.Uint64())>>random.IntN(64))
	}
	for range random.IntN(2) {
		m.Values.Uints = append(m.Values.Uints, random.Uint64())
		m.Values.Bools = append(m.Values.Bools, true)
		m.Values.Strings = append(m.Values.Strings, "text")
		m.Problems = append(m.Problems, &Problem{Reason: "why"})
	}
	data, _ := proto.Marshal(m) // Its texts are valid.
	return data
}

func TestAReusedMessageIsDecodedAsTheLibraryDecodesANewOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	got := &Answers{}
	for range 20_000 {
		data := randomAnswers(random)
		if random.IntN(3) == 0 {
			data = append(data, randomAnswers(random)...) // Each field may come more than once.
		}
		for range random.IntN(3) {
			data[random.IntN(len(data))] = byte(random.Uint32())
		}

		want := &Answers{}
		wantErr := proto.Unmarshal(data, want)
		if want.Values == nil {
			want.Values = &Values{}
		}
		err := UnmarshalAnswers(data, got)
		if (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, want) {
			t.Fatalf("% x gives %v and %v, want %v and %v", data, got, err, want, wantErr)
		}
	}
}
