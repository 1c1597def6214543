// Package web holds the web inbox: a client of the public API, in plain ES modules that need no build.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed page
var files embed.FS

// policy lets the page load only its own files, forbids framing it, and makes the browser refuse to parse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Has reports whether a URL's path is one of the page's files.
func Has(urlPath string) bool {
	_, err := files.ReadFile(fileAt(urlPath))
	return err == nil
}

// Serve sends the file that Has found.
func Serve(w http.ResponseWriter, r *http.Request) {
	name := fileAt(r.URL.Path)
	content, _ := files.ReadFile(name)
	header := w.Header()
	// The system's table of types is not asked, since some give scripts one that browsers refuse.
	header.Set("Content-Type", map[string]string{
		".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml",
	}[path.Ext(name)]+"; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

func fileAt(urlPath string) string {
	if urlPath == "/" {
		return "page/index.html"
	}
	return "page" + urlPath
}
