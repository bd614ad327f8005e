package testserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// The user that [EtcdServer.RequirePassword] makes. It may use only the keys under /rollcall/.
const (
	EtcdUser     = "rollcall"
	EtcdPassword = "a-password-for-etcd"
)

const etcdCallTimeout = 30 * time.Second

// EtcdAdmin calls etcd through its JSON gateway, in which keys and values are []byte.
type EtcdAdmin struct {
	address string
	token   string
}

// Admin returns a caller that has not logged in, for a server without TLS.
func (s *EtcdServer) Admin() *EtcdAdmin { return &EtcdAdmin{address: s.Address} }

// Call posts a request to a path such as "kv/put", and decodes the answer if that is not nil.
func (a *EtcdAdmin) Call(path string, request map[string]any, answer any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequest(http.MethodPost, "http://"+a.address+"/v3/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if a.token != "" {
		post.Header.Set("Authorization", a.token)
	}
	client := http.Client{Timeout: etcdCallTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answers %s with %s", path, text)
	}
	if answer == nil {
		return nil
	}
	return json.Unmarshal(text, answer)
}

// LogIn makes the further calls those of root, after [EtcdServer.RequirePassword].
func (a *EtcdAdmin) LogIn() error {
	var answer struct{ Token string }
	a.token = ""
	err := a.Call("auth/authenticate", map[string]any{"name": "root", "password": EtcdPassword}, &answer)
	a.token = answer.Token
	return err
}

// RequirePassword makes root and [EtcdUser], and switches authentication on for the server's whole cluster.
func (s *EtcdServer) RequirePassword() error {
	type call struct {
		path    string
		request map[string]any
	}
	var calls []call
	for _, user := range []string{"root", EtcdUser} {
		calls = append(calls,
			call{path: "auth/user/add", request: map[string]any{"name": user, "password": EtcdPassword}},
			call{path: "auth/role/add", request: map[string]any{"name": user}},
			call{path: "auth/user/grant", request: map[string]any{"user": user, "role": user}})
	}
	permission := map[string]any{"permType": "READWRITE", "key": []byte("/rollcall/"), "range_end": []byte("/rollcall0")}
	calls = append(calls,
		call{path: "auth/role/grant", request: map[string]any{"name": EtcdUser, "perm": permission}},
		call{path: "auth/enable", request: map[string]any{}})
	for _, c := range calls {
		if err := s.Admin().Call(c.path, c.request, nil); err != nil {
			return err
		}
	}
	return nil
}
