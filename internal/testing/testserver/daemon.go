package testserver

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// logTailBytes is how much of a server's log an error quotes.
const logTailBytes = 4096

// daemon is a server's process, which can be stopped and started again.
type daemon struct {
	process *os.Process
	exited  chan struct{}
}

// start runs cmd with its output in logFile, and waits until isReady reports true.
func (d *daemon) start(cmd *exec.Cmd, logFile string, isReady func() bool) error {
	if d.process != nil {
		return nil
	}
	log, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	d.process = cmd.Process
	d.exited = exited
	go func() {
		_ = cmd.Wait() // it is always killed, or its log says why it left
		close(exited)
	}()
	if err := d.await(isReady); err != nil {
		d.stop(os.Kill)
		text, _ := os.ReadFile(logFile)
		return fmt.Errorf("%s %w; its log ends:\n%s", filepath.Base(cmd.Path), err, text[max(0, len(text)-logTailBytes):])
	}
	return nil
}

func (d *daemon) await(isReady func() bool) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if isReady() {
			return nil
		}
		select {
		case <-d.exited:
			return errors.New("exited")
		case <-time.After(25 * time.Millisecond):
		}
	}
	return errors.New("gave no answer in a minute")
}

// stop sends a signal that ends the process, and waits until it is gone.
func (d *daemon) stop(signal os.Signal) {
	if d.process == nil {
		return
	}
	_ = d.process.Signal(signal) // This fails only if it has exited already.
	<-d.exited
	d.process = nil
}

// answersHTTP reports whether a GET of the URL gives this status.
func answersHTTP(client *http.Client, url string, status int) bool {
	response, err := client.Get(url)
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode == status
}
