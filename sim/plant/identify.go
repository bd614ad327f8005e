package plant

const (
	encapsulated = 43
	// identification is the kind of encapsulated request that reads a device's names.
	identification = 14
	oneObject      = 4    // the access code for a single name; 1 to 3 ask for a stream
	basicLevel     = 0x81 // the three basic names, as a stream or singly
)

// answerIdentification answers function 43 with the vendor, the product and its revision.
func (m *Model) answerIdentification(request []byte) []byte {
	names := []string{"Rollcall", m.product, "1.0"}
	switch {
	case m.product == "" || len(request) < 2 || request[1] != identification:
		return exceptionPDU(request, illegalFunction)
	case len(request) != 4 || request[2] < 1 || request[2] > oneObject:
		return exceptionPDU(request, illegalValue)
	}

	access := request[2]
	first := int(request[3])
	end := len(names)
	switch {
	case access == oneObject && first >= end:
		return exceptionPDU(request, illegalAddress)
	case access == oneObject:
		end = first + 1
	case first >= end:
		first = 0 // a stream from an unknown object starts over
	}

	answer := []byte{encapsulated, identification, access, basicLevel, 0, 0, byte(end - first)}
	for id := first; id < end; id++ {
		answer = append(answer, byte(id), byte(len(names[id])))
		answer = append(answer, names[id]...)
	}
	return answer
}
