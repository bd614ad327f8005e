// Package credentials generates and keeps the credentials that a pipeline does not have to configure: a token for
// actions, and a certificate for the console. They are private files in the data folder, which no backup includes.
// Start with [Keeper].
package credentials

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// The folder within the data folder, and its files.
const (
	folderName       = "access"
	tokenFile        = "token"
	authorityFile    = "authority.crt"
	authorityKeyFile = "authority.key"
	serverFile       = "server.pem" // the certificate and its key
)

// Keeper has one agent's credentials. It reads or makes each when it is first needed.
type Keeper struct {
	dir string
	now func() time.Time
	log *slog.Logger

	mu        sync.Mutex
	token     string
	authority *tls.Certificate
	server    *tls.Certificate
}

// New returns the keeper of a data folder. It touches no file.
func New(dataDir string, log *slog.Logger) *Keeper {
	return &Keeper{dir: filepath.Join(dataDir, folderName), now: time.Now, log: log}
}

// TokenFile returns the path of the file that holds [Keeper.Token].
func (k *Keeper) TokenFile() string { return k.path(tokenFile) }

// Token returns the agent's own token, which actions need when the pipeline sets none.
func (k *Keeper) Token() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.token != "" {
		return k.token
	}
	token, err := ReadToken(k.TokenFile())
	if err != nil {
		token = rand.Text()
		k.save(tokenFile, []byte(token+"\n"))
	}
	k.token = token
	return token
}

// ReadToken returns the token in a file.
func ReadToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(text))
	if !config.IsToken(token) {
		return "", fmt.Errorf("%s holds no token", path)
	}
	return token, nil
}

func (k *Keeper) path(name string) string { return filepath.Join(k.dir, name) }

// save only logs a failure, because a full disk must not keep the agent from collecting.
func (k *Keeper) save(name string, content []byte) {
	if err := k.writeFile(name, content); err != nil {
		k.log.Error("cannot save a credential, so it lasts only until the agent stops", "file", k.path(name), "error", err)
	}
}

func (k *Keeper) writeFile(name string, content []byte) error {
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return err
	}
	return sqlite.CreateAtomically(k.path(name), func(draft *os.File) error {
		_, err := draft.Write(content)
		return err
	})
}
