package native

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// The longest tool name and call id that every provider takes.
const longestName, longestCallID = 64, 40

func plainRune(r rune) bool {
	return r == '_' || r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

func plain(name string, most int) bool {
	return name != "" && len(name) <= most && !strings.ContainsFunc(name, func(r rune) bool { return !plainRune(r) })
}

// alias is a tool's name as a model sees it. It follows from the name alone, so it is the same in every request.
// A hash is added wherever two names could otherwise meet.
func alias(name string) string {
	if plain(name, longestName) {
		return name
	}
	readable := strings.ReplaceAll(name, ":", "__")
	if plain(readable, longestName) && !strings.Contains(name, "__") && !strings.Contains(readable, "___") {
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
	return readable[:min(len(readable), longestName-len(suffix))] + suffix
}
