package main

import (
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"
)

// bareArgument makes this program run bareLoop.
const bareArgument = "--bare-loop"

func bareCommand(t task) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := []string{bareArgument, strconv.Itoa(len(t.points))}
	for _, device := range t.devices {
		args = append(args, device.Address)
	}
	return exec.Command(self, args...), nil
}

// bareLoop is the least that polling can cost in Go: a goroutine for each device
// that sends a fixed request each second and throws the answer away.
// Its arguments are the number of registers, and then the devices' addresses.
func bareLoop(args []string) error {
	registers, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}

	failed := make(chan error)
	for _, address := range args[1:] {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		go func() { failed <- pollEachSecond(conn, registers) }()
	}
	return <-failed
}

func pollEachSecond(conn net.Conn, registers int) error {
	const answerHeaderBytes = 9
	// This Modbus TCP frame asks unit 1 for holding registers from address 0.
	request := []byte{0, 1, 0, 0, 0, 6, 1, 3, 0, 0, 0, byte(registers)}
	answer := make([]byte, answerHeaderBytes+2*registers)
	for {
		nextSecond := time.Now().Truncate(time.Second).Add(time.Second)
		time.Sleep(time.Until(nextSecond))
		if _, err := conn.Write(request); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, answer); err != nil {
			return err
		}
	}
}
