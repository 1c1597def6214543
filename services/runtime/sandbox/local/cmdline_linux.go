package local

import (
	"os"
	"regexp"
	"strings"
	"unsafe"
)

// hidePasswords overwrites the passwords of connection strings in /proc/self/cmdline, and keeps them in os.Args.
// A command can read that file where the system allows no namespaces.
func hidePasswords() {
	for i, arg := range os.Args {
		if !strings.ContainsAny(arg, "@=") {
			continue
		}
		os.Args[i] = strings.Clone(arg)
		// On Linux the runtime's strings are the very bytes that the kernel shows.
		shown := unsafe.Slice(unsafe.StringData(arg), len(arg))
		password := regexp.MustCompile(`://[^:/@]*:(.*)@|(?i:password)=('[^']*'|[^& ]*)`)
		for _, match := range password.FindAllSubmatch(shown, -1) {
			for _, secret := range match[1:] {
				copy(secret, strings.Repeat("*", len(secret)))
			}
		}
	}
}
