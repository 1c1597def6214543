package local

import (
	"os"
	"regexp"
	"strings"
	"unsafe"
)

// hidePasswords overwrites the passwords of connection strings in /proc/self/cmdline, and keeps them in os.Args.
// Landlock cannot open a command's own part of /proc without opening everyone's command line.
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
