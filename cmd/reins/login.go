package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/target"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/usertext"
)

func loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [ADDR]",
		Short: "Save a server's address and a token for later commands",
		Long: `Check a token against a server, and save both in a file that only you can read.

ADDR is the gRPC address: HOST:PORT, or tls://HOST:PORT. The token comes from
standard input, or else from REINS_TOKEN; a terminal is asked for it.`,
		Example: `  reins login tls://reins.example.com:443
  reins login 127.0.0.1:7421 < token.txt`,
		Args:              asUsed,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	server := target.Target{Source: "what you gave"}
	cmd.Flags().StringVar(&server.CA, "ca", usertext.Getenv("REINS_CA"), "trust the authority in this PEM `file`")
	cmd.Flags().StringVar(&server.Cert, "cert", usertext.Getenv("REINS_CLIENT_CERT"), "a client certificate `file`, for mutual TLS")
	cmd.Flags().StringVar(&server.Key, "key", usertext.Getenv("REINS_CLIENT_KEY"), "that certificate's key `file`")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		server.Addr = cmp.Or(strings.Join(args, ""), usertext.Getenv("REINS_ADDR"), client.DefaultAddr)
		for _, path := range []*string{&server.CA, &server.Cert, &server.Key} {
			if *path != "" {
				if *path, err = filepath.Abs(*path); err != nil {
					return err
				}
			}
		}
		aside := view.New(cmd.ErrOrStderr())
		if host, _, err := net.SplitHostPort(server.Addr); err == nil && !server.Encrypted() && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			aside.Say(view.Alert, "The connection to %s is not encrypted. If the server has TLS, use tls://%[1]s.", server.Addr)
		}
		if server.Token, err = readToken(cmd.Context(), aside); err != nil {
			return err
		}
		if server.Token = strings.TrimSpace(cmp.Or(server.Token, usertext.Getenv("REINS_TOKEN"))); server.Token == "" {
			return advise(errors.New("no token was given"), "Pipe one in, or set REINS_TOKEN. An admin makes one with `reins token create`.")
		}
		return connected(cmd, server, args, func(ctx context.Context, c *call, _ []string) error {
			identity, err := c.Runtime.GetIdentity(ctx, &runtimev1.GetIdentityRequest{})
			if err != nil {
				return err
			}
			path, err := server.Save()
			if err == nil {
				c.out.Say(view.Plain, "Logged in to %s as %s. Saved in %s", server.Addr, identity.GetToken().GetName(), path)
			}
			return err
		})
	}
	return cmd
}

func readToken(ctx context.Context, aside *view.Printer) (string, error) {
	const longest = 4096
	stdin := int(os.Stdin.Fd())
	state, err := term.GetState(stdin)
	if err != nil {
		return readText("-", longest)
	}
	if token := usertext.Getenv("REINS_TOKEN"); token != "" {
		return token, nil
	}
	aside.Prompt("Token:")
	defer aside.Blank()
	typed := make(chan []byte, 1)
	go func() {
		token, _ := term.ReadPassword(stdin)
		typed <- token
	}()
	select {
	case token := <-typed:
		return string(token), nil
	case <-ctx.Done():
		_ = term.Restore(stdin, state)
		return "", ctx.Err()
	}
}

func logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "Forget the saved address and token",
		Args:  asUsed,
		RunE:  func(*cobra.Command, []string) error { return target.Forget() },
	}
}

func whoamiCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Show which server and token commands use"}
	return clientCommand(cmd, func(ctx context.Context, c *call, _ []string) error {
		reply, err := c.Runtime.GetIdentity(ctx, &runtimev1.GetIdentityRequest{})
		if err != nil {
			return err
		}
		token := reply.GetToken()
		return c.show(token, func() {
			c.out.Line(view.Bold, "%s", token.GetName())
			c.out.Field("server", c.server.Addr)
			c.out.Field("token from", c.server.Source)
			c.out.Field("tenant", token.GetTenant())
			c.out.Field("scopes", strings.Join(token.GetScopes(), ", "))
			c.out.Field("groups", strings.Join(token.GetGroups(), ", "))
			c.out.Field("agents", strings.Join(token.GetAgents(), ", "))
			c.out.Field("expires", view.Time(token.GetExpiresAt()))
		})
	})
}
