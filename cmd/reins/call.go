package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/target"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	"github.com/reins-dev/reins/internal/limits"
)

// call is one run of a client command.
type call struct {
	*client.Client
	server target.Target
	out    *view.Printer
	// aside takes what a script that reads the output does not want.
	aside *view.Printer
	json  bool
}

type action func(ctx context.Context, c *call, args []string) error

// clientCommand makes cmd run an action against the server that it finds, and gives it --json.
func clientCommand(cmd *cobra.Command, run action) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON, as the REST API sends it")
	cmd.Args = asUsed
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeArgs
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		server, err := target.Find()
		if err != nil {
			return explain(err, server)
		}
		return connected(cmd, server, args, run)
	}
	return cmd
}

func connected(cmd *cobra.Command, server target.Target, args []string, run action) error {
	reins, err := server.Dial()
	if err != nil {
		return err
	}
	defer reins.Close()
	c := &call{Client: reins, server: server, out: view.New(cmd.OutOrStdout()), aside: view.New(cmd.ErrOrStderr())}
	c.json, _ = cmd.Flags().GetBool("json")
	if err := run(cmd.Context(), c, args); err != nil {
		return explain(err, server)
	}
	return c.out.Err()
}

// show prints a reply as JSON, or else for a person.
func (c *call) show(reply proto.Message, human func()) error {
	if c.json {
		return c.out.JSON(reply)
	}
	human()
	return c.out.Err()
}

// stream shows events until the user interrupts, which is how a feed is meant to end.
func stream[E proto.Message](c *call, events iter.Seq2[E, error], human func(E)) error {
	return streamTo(events, func(event E) error { return c.show(event, func() { human(event) }) })
}

func streamTo[E any](events iter.Seq2[E, error], show func(E) error) error {
	for event, err := range events {
		if errors.Is(err, context.Canceled) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := show(event); err != nil {
			return err
		}
	}
	return nil
}

// paging holds the flags of a listing.
type paging struct {
	limit  uint32
	cursor string
}

// pagingFlags takes the default limit: none for what people set up, and one page for what piles up by itself.
func pagingFlags(cmd *cobra.Command, usual uint32) *paging {
	var p paging
	cmd.Flags().Uint32Var(&p.limit, "limit", usual, "list at most this many, or with 0 all")
	cmd.Flags().StringVar(&p.cursor, "cursor", "", "go on from where an earlier --limit stopped")
	return &p
}

// collect joins the pages of a listing into one.
func collect[Request proto.Message, Reply interface {
	proto.Message
	client.Page[Item]
}, Item any](ctx context.Context, list func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request, p paging) (Reply, error) {
	var whole Reply
	for {
		size := uint32(limits.MaxPage)
		if p.limit > 0 {
			size = min(size, p.limit-uint32(len(whole.GetItems())))
		}
		setField(request, "limit", size)
		setField(request, "cursor", p.cursor)
		page, err := list(ctx, request)
		if err != nil {
			return whole, err
		}
		if whole.ProtoReflect().IsValid() {
			// A feed must start from before the first page was read.
			setField(page, "feed_cursor", "")
			setField(whole, "next", "")
			proto.Merge(whole, page)
		} else {
			whole = page
		}
		if p.cursor = page.GetNext(); p.cursor == "" || p.limit > 0 && len(whole.GetItems()) >= int(p.limit) {
			return whole, nil
		}
	}
}

// setField sets a field if the message has one of that name.
func setField(message proto.Message, name protoreflect.Name, value any) {
	fields := message.ProtoReflect()
	if field := fields.Descriptor().Fields().ByName(name); field != nil {
		fields.Set(field, protoreflect.ValueOf(value))
	}
}

// showTable prints a listing, or the words for an empty one.
func showTable[Item any](c *call, page interface {
	proto.Message
	client.Page[Item]
}, empty, header string, row func(Item) []string) error {
	err := c.show(page, func() {
		if len(page.GetItems()) == 0 {
			c.aside.Say(view.Plain, "%s", empty)
			return
		}
		var rows [][]string
		for _, item := range page.GetItems() {
			rows = append(rows, row(item))
		}
		c.out.Table(header, rows)
	})
	if page.GetNext() != "" {
		c.aside.Say(view.Plain, "There are more than these %d. For all, add --limit 0; for the next, --cursor %s", len(page.GetItems()), view.Shell(page.GetNext()))
	}
	return err
}

// only returns the one id that a prefix stands for, among those that start with it.
func only(what, prefix string, matches []string, lister string) (string, error) {
	const mostNamed = 5
	for _, id := range matches {
		if id == prefix || len(matches) == 1 {
			return id, nil
		}
	}
	if len(matches) == 0 {
		return "", advise(fmt.Errorf("%s %q was not found", what, prefix), "`%s` lists them.", lister)
	}
	if len(matches) > mostNamed {
		matches = append(matches[:mostNamed:mostNamed], "and more")
	}
	return "", advise(fmt.Errorf("%q is ambiguous: it starts %s", prefix, strings.Join(matches, ", ")), "Give more of the id.")
}

// each returns what get gives for every item.
func each[Item any](items []Item, get func(Item) string) []string {
	values := make([]string, len(items))
	for i, item := range items {
		values[i] = get(item)
	}
	return values
}

// program is how another shell can start this program.
func program() string {
	self, err := os.Executable()
	if err != nil {
		return "reins"
	}
	if found, err := exec.LookPath("reins"); err == nil {
		a, _ := os.Stat(self)
		b, _ := os.Stat(found)
		if os.SameFile(a, b) {
			return "reins"
		}
	}
	return view.Shell(self)
}
