package harness

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// LongestName is the longest name of a tool that every provider takes.
const LongestName = 64

func plainRune(r rune) bool {
	return r == '_' || r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// PlainName reports whether every provider takes a name as it is.
func PlainName(name string, most int) bool {
	return name != "" && len(name) <= most && !strings.ContainsFunc(name, func(r rune) bool { return !plainRune(r) })
}

// Alias is a tool's name as a model sees it. It follows from the name alone, so it is the same in every request.
// A hash is added wherever two names could otherwise meet.
func Alias(name string, most int) string {
	if PlainName(name, most) {
		return name
	}
	readable := strings.ReplaceAll(name, ":", "__")
	if PlainName(readable, most) && !strings.Contains(name, "__") && !strings.Contains(readable, "___") {
		return readable
	}
	readable = strings.Map(func(r rune) rune {
		if plainRune(r) {
			return r
		}
		return '_'
	}, readable)
	hash := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("_%x", hash[:4])
	return readable[:min(len(readable), most-len(suffix))] + suffix
}
