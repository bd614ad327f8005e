package web

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"sync"
)

//go:embed console
var embedded embed.FS

// pageTypes is used in place of the machine's MIME table, which can be wrong. A browser refuses to run a module that is
// served with another type.
var pageTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
	".txt":  "text/plain; charset=utf-8",
}

// addPages serves the console's files, which hold no data and so need no token. Each has a
// route of its own, so that no folder is listed. Reading embedded files cannot fail.
func addPages(mux *http.ServeMux) {
	pages, _ := fs.Sub(embedded, "console")
	_ = fs.WalkDir(pages, ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() || pageTypes[path.Ext(name)] == "" {
			return nil
		}
		pattern := "GET /" + name
		if name == "index.html" {
			pattern = "GET /{$}"
		}
		mux.Handle(pattern, pageHandler(pages, name))
		return nil
	})
}

// pageHandler adds an ETag, since an embedded file has no time by which a browser could cache it.
func pageHandler(pages fs.FS, name string) http.HandlerFunc {
	files := http.FileServerFS(pages)
	etag := sync.OnceValue(func() string {
		content, _ := fs.ReadFile(pages, name)
		return fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	})
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", pageTypes[path.Ext(name)])
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", etag())
		files.ServeHTTP(w, r)
	}
}
