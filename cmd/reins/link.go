package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/reins-dev/reins/internal/server"
)

// offerLink prints a link that signs a browser in as the admin. Only a terminal gets one, since other output is kept in logs.
func offerLink(ctx context.Context, running *server.Server, out io.Writer) error {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	link, err := running.SignInLink(ctx)
	if link != "" {
		_, err = fmt.Fprintf(out, "\nThe web inbox, by a link that works once:\n  %s\n\n", link)
	}
	return err
}
