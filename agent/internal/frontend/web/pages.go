package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed console
var embedded embed.FS

// pageTypes does not follow the machine's own table, since a browser runs no module of another type.
var pageTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
	".txt":  "text/plain; charset=utf-8",
}

// addPages serves the console's files, which hold no data and so need no token.
func addPages(routes *http.ServeMux) {
	_ = fs.WalkDir(embedded, "console", func(name string, entry fs.DirEntry, _ error) error { // memory does not fail
		if kind := pageTypes[path.Ext(name)]; !entry.IsDir() && kind != "" {
			routes.HandleFunc("GET "+strings.Replace(strings.TrimPrefix(name, "console"), "index.html", "{$}", 1), func(w http.ResponseWriter, r *http.Request) {
				content, _ := embedded.ReadFile(name)
				w.Header().Set("Content-Type", kind)
				w.Header().Set("Cache-Control", "no-cache")
				w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
				http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
			})
		}
		return nil
	})
}
