package main

import (
	"bytes"
	"strconv"
)

// The sinks pick single values out of InfluxDB's line protocol. Parsing whole
// lines would take CPU away from the program that is being measured.

// lineTimestamp returns the Unix time in nanoseconds at the end of a line.
func lineTimestamp(line []byte) (int64, error) {
	timestamp := line[bytes.LastIndexByte(line, ' ')+1:]
	return strconv.ParseInt(string(timestamp), 10, 64)
}

// valueAfter returns the tag or field value that follows a prefix such as "device=".
func valueAfter(line []byte, prefix string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(prefix))
	end := bytes.IndexAny(rest, ", ")
	if end < 0 {
		return nil
	}
	return rest[:end]
}
