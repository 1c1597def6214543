// Package usertext reads text as people save and paste it.
package usertext

import (
	"crypto/tls"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Reader drops a byte-order mark, and turns the UTF-16 that one announces into UTF-8. Other bytes pass unchanged.
func Reader(saved io.Reader) io.Reader {
	return transform.NewReader(saved, unicode.BOMOverride(transform.Nop))
}

// ReadFile is os.ReadFile through Reader.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(Reader(file))
}

// KeyPair is tls.LoadX509KeyPair through Reader.
func KeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := ReadFile(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ReadFile(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// Getenv returns a variable without the white space around it: a secret made with echo ends in a newline, and a line
// of an environment file from Windows in a carriage return.
func Getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }
