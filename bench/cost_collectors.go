package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// task is what a collector is to do each second.
type task struct {
	rig.Site
	devices []*plant.Device
	points  []string // the first of the model's, and so holding registers from 0
	url     string
}

// collector returns the command that does a task.
type collector struct {
	name    string
	command func(task) (*exec.Cmd, error)
}

const (
	ours         = "Rollcall"
	bare         = "bare loop"
	peerInMemory = "Telegraf, memory"
)

// collectors returns ours, and the others whose names contain only. Telegraf needs its program.
func collectors(program, only string) ([]collector, error) {
	list := []collector{{ours, rollcallCommand}, {bare, bareCommand}}
	if program != "" {
		path, err := exec.LookPath(program)
		if err == nil {
			path, err = filepath.Abs(path) // it runs in another folder
		}
		if err != nil {
			return nil, fmt.Errorf("PEER_BIN must name Telegraf's program: %w", err)
		}
		list = append(list, collector{peerInMemory, telegraf(path, "memory")}, collector{"Telegraf, disk", telegraf(path, "disk")})
	}
	return slices.DeleteFunc(list, func(c collector) bool { return c.name != ours && !strings.Contains(c.name, only) }), nil
}

func (t task) pipeline(input string) error {
	return errors.Join(t.Write("devices.csv", string(plant.DevicesCSV(t.devices))), t.Write("rollcall.toml", fmt.Sprintf(
		"[[outputs.influxdb]]\nurl = %q\ndatabase = 'plant'\n[[inputs.modbus]]\nname = 'env'\ndevices_file = 'devices.csv'\n%s\n%s",
		t.url, input, plant.Transmitter.PointsTOML(t.points...))))
}

func rollcallCommand(t task) (*exec.Cmd, error) {
	return t.Command("run"), t.pipeline("interval = '1s'")
}

// telegraf does not compress, as Rollcall does not, and has room for ten seconds of the largest load.
func telegraf(program, buffer string) func(task) (*exec.Cmd, error) {
	return func(t task) (*exec.Cmd, error) {
		var b, fields strings.Builder
		for i, name := range t.points {
			fmt.Fprintf(&fields, "{ address = %d, name = %q, type = %s },\n", i, name, [...]string{
				"'INT16', scale = 0.1", "'UINT16', scale = 0.1", "'INT16', scale = 0.1", "'UINT16', scale = 0.1", "'UINT16'",
				"'UINT16'", "'UINT16', scale = 0.1", "'UINT16'", "'UINT16', scale = 0.01", "'INT16'"}[i])
		}
		fmt.Fprintf(&b, "[agent]\ninterval = '1s'\nomit_hostname = true\nmetric_batch_size = 5000\nmetric_buffer_limit = 100000\nbuffer_strategy = %q\nbuffer_directory = 'data'\n"+
			"[[outputs.influxdb]]\nurls = [%q]\ndatabase = 'plant'\nskip_database_creation = true\ncontent_encoding = 'identity'\n", buffer, t.url)
		for i, d := range t.devices {
			fmt.Fprintf(&b, "[[inputs.modbus]]\nname = 'env'\ncontroller = 'tcp://%s'\ntimeout = '1s'\nconfiguration_type = 'request'\nexclude_register_type_tag = true\n"+
				"[[inputs.modbus.request]]\nslave_id = 1\nregister = 'holding'\nmeasurement = 'env'\nfields = [%s]\ntags = { device = %q, area = '%c' }\n", d.Address, &fields, d.Name, 'A'+i%4)
		}
		return exec.Command(program, "--config", "telegraf.conf"), t.Write("telegraf.conf", b.String())
	}
}

// bareArgument makes this program the bare loop.
const bareArgument = "--bare-loop"

func bareCommand(t task) (*exec.Cmd, error) {
	self, err := os.Executable()
	cmd := exec.Command(self, bareArgument, strconv.Itoa(len(t.points)))
	for _, d := range t.devices {
		cmd.Args = append(cmd.Args, d.Address)
	}
	return cmd, err
}

// bareLoop is the least that polling can cost in Go: a goroutine for each device
// that sends a fixed request each second and throws the answer away.
func bareLoop(args []string) error {
	registers, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	request := []byte{0, 1, 0, 0, 0, 6, 1, 3, 0, 0, 0, byte(registers)}
	failed := make(chan error)
	for _, address := range args[1:] {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		go func() {
			for answer := make([]byte, 9+2*registers); err == nil; {
				time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
				_, err = conn.Write(request)
				if err == nil {
					_, err = io.ReadFull(conn, answer)
				}
			}
			failed <- err
		}()
	}
	return <-failed
}

// process is a collector that has been started.
type process struct {
	*exec.Cmd
	ended   chan struct{}
	printed bytes.Buffer // to be read once it has ended; a file would count as its writing
}

func launch(cmd *exec.Cmd) (*process, error) {
	p := &process{Cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout = &p.printed
	cmd.Stderr = &p.printed
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // ProcessState has the same
		close(p.ended)
	}()
	return p, nil
}

// awaitPoll returns once the device has been asked, or with the collector's last words.
func (p *process) awaitPoll(d *plant.Device) error {
	defer time.AfterFunc(2*time.Minute, p.stop).Stop()
	for d.Counters().Requests == 0 {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-p.ended:
			return fmt.Errorf("it did not begin to poll (%v)\n%s", p.ProcessState, p.printed.Bytes()[max(0, p.printed.Len()-2000):])
		}
	}
	return nil
}

// stop asks a collector to deliver what it holds, and kills one that takes too long.
func (p *process) stop() {
	_ = p.Process.Signal(syscall.SIGTERM) // fails if it has ended
	defer time.AfterFunc(15*time.Second, func() { _ = p.Process.Kill() }).Stop()
	<-p.ended
}
