// Command crosscheck type-checks a module for other systems, in a fraction of the time that building it takes.
//
//	crosscheck DIR GOOS/GOARCH...
package main

import (
	"log"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: crosscheck DIR GOOS/GOARCH...")
	}
	for _, system := range os.Args[2:] {
		goos, goarch, _ := strings.Cut(system, "/")
		loaded, err := packages.Load(&packages.Config{
			// Asking for the syntax of dependencies keeps them from being compiled.
			Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesSizes,
			Dir:  os.Args[1],
			Env:  append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0"),
		}, "./...")
		if err != nil {
			log.Fatal(err)
		}
		if len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
			log.Fatalf("%s does not type-check", system)
		}
	}
}
