package testserver

import (
	"bufio"
	"bytes"
	_ "embed" // for the servers' sources
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var (
	//go:embed testdata/pymodbus_server.py
	pymodbusSource string
	//go:embed testdata/libmodbus_server.c
	libmodbusSource string
)

// Pymodbus starts a pymodbus TCP server for the length of the test, and returns
// its address. It answers as any unit, on many connections, from this image:
//
//	holding 0, 1, 2      300, 538, -55 (30.0 °C, 53.8 %, -5.5 °C at a scale of 0.1)
//	holding 3, 4         the markers 0xFFFF and 0x8000
//	holding 5            0x8001: bits 0 and 15
//	holding 6, 7         uint16 219, high byte first and low byte first
//	holding 8            float16 1.5
//	holding 10 12 14 16  uint32 123456789 as ABCD, CDAB, BADC, DCBA
//	holding 18           int32 -123456789
//	holding 20 22 24 26  float32 230.1 as ABCD, CDAB, BADC, DCBA
//	holding 28, 30       float32 NaN and infinity
//	holding 32 36 40 44  uint64 0x0123456789ABCDEF as ABCD, CDAB, BADC, DCBA
//	holding 48           int64 -9007199254740993, which no float64 holds
//	holding 52           uint64 0xFFFFFFFFFFFFFFFF
//	holding 56           float64 3.141592653589793
//	holding 60           uint32 1767600000, the Unix time of 2026-01-05T08:00:00Z
//	holding 62           uint64 1767600000250, a quarter second later in milliseconds
//	holding 90 to 99     missing: a read that touches one gets exception 02
//	holding 100 to 299   each holds its address
//	input 0 to 299       each holds 1000 + its address, but for
//	input 0x48           float32 12345.6 as CDAB
//	coil 0 to 2099       on where the address divides by 3
//	discrete 0 to 2099   on where the address divides by 5
//
// The other holding registers below 90 are 0. Addresses beyond these get exception 02.
func Pymodbus(t testing.TB) string {
	t.Helper()
	return loopback(startModbus(t, pymodbus(t)))
}

// PymodbusRTU is [Pymodbus] with RTU frames on its sockets.
func PymodbusRTU(t testing.TB) string {
	t.Helper()
	return loopback(startModbus(t, pymodbus(t, "rtu")))
}

// PymodbusSerial is [Pymodbus] at the far end of a socat pair of terminals. It
// returns the path of the near end. A terminal takes any speed, and has no parity.
func PymodbusSerial(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	near := filepath.Join(dir, "near")
	far := filepath.Join(dir, "far")
	server := pymodbus(t, "serial", far)
	if err := exec.Command(server.Path, "-c", "import serial").Run(); err != nil {
		Missing(t, "pyserial")
	}
	// The idle limit ends it if the test crashes.
	pair := exec.Command(Need(t, "socat"), "-T", "300", "pty,raw,echo=0,link=near", "pty,raw,echo=0,link=far")
	pair.Dir = dir // a whole path may hold a comma, which means something to socat
	if err := pair.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = pair.Process.Kill() // it may have ended already
		_ = pair.Wait()         // reports the kill
	})
	Eventually(t, "socat's terminals", func() bool {
		_, errNear := os.Stat(near)
		_, errFar := os.Stat(far)
		return errNear == nil && errFar == nil
	})
	startModbus(t, server)
	return near
}

func pymodbus(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	python := Need(t, "python3")
	if err := exec.Command(python, "-c", "import pymodbus").Run(); err != nil {
		Missing(t, "pymodbus")
	}
	return exec.Command(python, append([]string{"-c", pymodbusSource}, args...)...)
}

func loopback(port string) string { return net.JoinHostPort("127.0.0.1", port) }

// Libmodbus compiles and starts a libmodbus TCP server for the length of the
// test, and returns its address. It has the same image as [Pymodbus].
func Libmodbus(t testing.TB) string {
	t.Helper()
	cc := Need(t, "cc")
	flags, err := exec.Command(Need(t, "pkg-config"), "--cflags", "--libs", "libmodbus").Output()
	if err != nil {
		Missing(t, "libmodbus")
	}
	program := filepath.Join(t.TempDir(), "libmodbus-server")
	args := append([]string{"-Wall", "-Wextra", "-Werror", "-o", program, "-x", "c", "-"}, strings.Fields(string(flags))...)
	compile := exec.Command(cc, args...)
	compile.Stdin = strings.NewReader(libmodbusSource)
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("compiling the libmodbus server: %v\n%s", err, out)
	}
	return loopback(startModbus(t, exec.Command(program)))
}

// startModbus runs a server that reads the image from its input and prints its
// port. It ends when that input closes, so it cannot outlive a test that crashes.
func startModbus(t testing.TB, server *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	server.Stderr = &stderr
	in, err := server.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := server.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	kill := func() { _ = server.Process.Kill() } // it may have ended already
	t.Cleanup(func() {
		kill()
		_ = server.Wait() // reports the kill
		if t.Failed() && stderr.Len() > 0 {
			t.Logf("%s wrote:\n%s", filepath.Base(server.Path), &stderr)
		}
	})

	timeout := time.AfterFunc(time.Minute, kill)
	defer timeout.Stop()
	for _, table := range modbusImage() {
		fmt.Fprintln(in, len(table), strings.Trim(fmt.Sprint(table), "[]"))
	}
	port, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatalf("the Modbus server did not start: %v", err)
	}
	return strings.TrimSpace(port)
}

// modbusImage returns the coils, discrete inputs, holding registers and input
// registers, with -1 for a missing one. The words are written out, so that they
// do not depend on the code that decodes them.
func modbusImage() [4][]int {
	coils := make([]int, 2100)
	discrete := make([]int, 2100)
	for i := range coils {
		if i%3 == 0 {
			coils[i] = 1
		}
		if i%5 == 0 {
			discrete[i] = 1
		}
	}
	holding := make([]int, 300)
	input := make([]int, 300)
	for i := range holding {
		input[i] = 1000 + i
		if i >= 100 {
			holding[i] = i
		} else if i >= 90 {
			holding[i] = -1
		}
	}
	wordsByAddress := map[int][]int{
		0:  {0x012C, 0x021A, 0xFFC9, 0xFFFF, 0x8000, 0x8001, 0x00DB, 0xDB00, 0x3E00},
		10: {0x075B, 0xCD15, 0xCD15, 0x075B, 0x5B07, 0x15CD, 0x15CD, 0x5B07},
		18: {0xF8A4, 0x32EB},
		20: {0x4366, 0x199A, 0x199A, 0x4366, 0x6643, 0x9A19, 0x9A19, 0x6643},
		28: {0x7FC0, 0x0000, 0x7F80, 0x0000},
		32: {0x0123, 0x4567, 0x89AB, 0xCDEF, 0xCDEF, 0x89AB, 0x4567, 0x0123},
		40: {0x2301, 0x6745, 0xAB89, 0xEFCD, 0xEFCD, 0xAB89, 0x6745, 0x2301},
		48: {0xFFDF, 0xFFFF, 0xFFFF, 0xFFFF},
		52: {0xFFFF, 0xFFFF, 0xFFFF, 0xFFFF},
		56: {0x4009, 0x21FB, 0x5444, 0x2D18},
		60: {0x695B, 0x6F80},
		62: {0x0000, 0x019B, 0x8D2B, 0x8CFA},
	}
	for address, words := range wordsByAddress {
		copy(holding[address:], words)
	}
	copy(input[0x48:], []int{0xE666, 0x4640})
	return [4][]int{coils, discrete, holding, input}
}
