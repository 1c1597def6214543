package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/mcpgate"
	"github.com/reins-dev/reins/cmd/reins/internal/mcpserver"
	"github.com/reins-dev/reins/cmd/reins/internal/target"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/usertext"
)

func mcpCommand() *cobra.Command {
	cmd := group("mcp", "Offer the inbox as MCP tools, or put a server's tools behind it", mcpGateCommand())
	cmd.Long = `Serve MCP on standard input and output, with tools for an agent to ask a person
and wait. It needs a token with the ask scope. Given an admin's, it makes a
short-lived one.

With --decide it offers an approver's assistant the tools to list and answer
requests instead. With --listen it serves HTTP, uses no token of its own, and
offers each caller what its bearer token allows.`
	cmd.Example = `  reins mcp --agent coder
  reins mcp --decide
  reins mcp --listen 127.0.0.1:7422`
	var ask runtimev1.CreateAskRequest
	readAsk := askFlags(cmd, &ask)
	decide := cmd.Flags().Bool("decide", false, "offer the tools that list and answer requests, in place of those that ask")
	listen := cmd.Flags().String("listen", "", "serve HTTP at /mcp on this `address`")
	cert := cmd.Flags().String("tls-cert", "", "with --listen, a PEM certificate `file`; needed anywhere but on loopback")
	key := cmd.Flags().String("tls-key", "", "the certificate's key `file`")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	for _, other := range []string{"listen", "agent", "session", "quorum", "expires-after"} {
		cmd.MarkFlagsMutuallyExclusive("decide", other)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		readAsk()
		switch {
		case cmd.Flags().Changed("listen"):
			return serveMCP(cmd, target.FindAnonymous, func(ctx context.Context, c *call) error { return c.mcpOverHTTP(ctx, &ask, *listen, *cert, *key) })
		case *cert != "":
			return misused(cmd, "--tls-cert needs --listen")
		case *decide:
			return serveMCP(cmd, target.Find, func(ctx context.Context, c *call) error {
				return overStdio(ctx, c.Client, &ask, (*mcpserver.Tools).Operator)
			})
		}
		return serveMCP(cmd, target.Find, func(ctx context.Context, c *call) error {
			asking, release, err := c.asMCPAsker(ctx, &ask)
			if err != nil {
				return err
			}
			defer release()
			return overStdio(ctx, asking, &ask, (*mcpserver.Tools).Asker)
		})
	}
	return cmd
}

func serveMCP(cmd *cobra.Command, find func() (target.Target, error), serve func(context.Context, *call) error) error {
	server, err := find()
	if err != nil {
		return explain(err, server)
	}
	// A write to a client that has gone must not end the process before its asks are withdrawn.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return connected(cmd, server, nil, func(ctx context.Context, c *call, _ []string) error {
		ctx, stop := untilHangup(ctx)
		defer stop()
		return serve(ctx, c)
	})
}

// asMCPAsker makes the life of the process a session, so that an approval for the session has something to cover.
func (c *call) asMCPAsker(ctx context.Context, ask *runtimev1.CreateAskRequest) (asking *client.Client, release func(), err error) {
	ask.Session = cmp.Or(ask.GetSession(), ids.New("mcp"))
	return c.asAsker(ctx, ask)
}

func overStdio(ctx context.Context, reins *client.Client, ask *runtimev1.CreateAskRequest, server func(*mcpserver.Tools) *mcp.Server) error {
	ctx, stop := context.WithCancel(ctx)
	tools := mcpserver.New(ctx, reins, version(), ask)
	defer tools.Close()
	defer stop()
	return server(tools).Run(ctx, &mcp.StdioTransport{})
}

func (c *call) mcpOverHTTP(ctx context.Context, ask *runtimev1.CreateAskRequest, addr, cert, key string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	scheme := "http"
	if cert != "" {
		pair, err := usertext.KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("--tls-cert: %w", err)
		}
		scheme, listener = "https", tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12})
	} else if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		return advise(fmt.Errorf("--listen: %q is not a loopback address, so tokens would travel unencrypted", addr), "Add --tls-cert and --tls-key.")
	}

	ctx, stop := context.WithCancel(ctx)
	tools := mcpserver.New(ctx, c.Client, version(), ask)
	defer tools.Close()
	defer stop()
	routes := http.NewServeMux()
	routes.Handle("/mcp", tools.Handler(func(token *runtimev1.Token) string { return askingName(ask.GetAgent(), token) }))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	c.aside.Say(view.Plain, "MCP is at %s://%s/mcp", scheme, listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func mcpGateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gate [flags] -- SERVER [ARG...]",
		Short: "Put an MCP server's tools behind the inbox",
		Long: `Start an MCP server and stand in for it on standard input and output. Each tool
call waits for approval, and everything else passes through. If the approver
edits the arguments, the edit runs. A call whose client gives up is withdrawn.

It needs a token with the ask scope. Given an admin's, it makes a short-lived one.`,
		Example: `  reins mcp gate --agent files --allow 'read_*' -- mcp-server-filesystem /srv/docs`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return misused(cmd, "SERVER is missing")
			}
			return nil
		},
	}
	cmd.Flags().SetInterspersed(false)
	var ask runtimev1.CreateAskRequest
	readAsk := askFlags(cmd, &ask)
	allow := cmd.Flags().StringArray("allow", nil, "run tools that match this `pattern`, such as read_*, without asking; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		readAsk()
		for _, pattern := range *allow {
			if _, err := path.Match(pattern, ""); err != nil {
				return misused(cmd, "--allow %q: %v", pattern, err)
			}
		}
		return serveMCP(cmd, target.Find, func(ctx context.Context, c *call) error {
			asking, release, err := c.asMCPAsker(ctx, &ask)
			if err != nil {
				return err
			}
			defer release()
			command := exec.Command(argv[0], argv[1:]...)
			command.Stderr = os.Stderr
			withholdTokens(command, c.server.Token)
			// The gate adds no limit of its own to what the two sides can exchange.
			server, err := (&mcp.CommandTransport{Command: command, MaxLineLength: -1}).Connect(ctx)
			if err != nil {
				return err
			}
			defer server.Close()
			agent, err := (&mcp.StdioTransport{MaxLineLength: -1}).Connect(ctx)
			if err != nil {
				return err
			}
			return mcpgate.Run(ctx, mcpgate.Config{Client: asking, Ask: &ask, Allow: *allow, Warn: func(err error) { printError(view.New(os.Stderr), err) }}, agent, server)
		})
	}
	return cmd
}
