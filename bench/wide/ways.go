package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins-dev/reins/internal/limits"
)

// rest makes a call whose reply must have a mark so many times.
func (s *stage) rest(method, path, body, mark string, count int) job {
	return func() error {
		reply, err := s.Web.Open(s.ctx, method, path, body)
		if err != nil {
			return err
		}
		defer reply.Close()
		text, err := io.ReadAll(reply)
		return holds(err, string(text), mark, count)
	}
}

func (s *stage) get(path, mark string, count int) job {
	return s.rest(http.MethodGet, path, "", mark, count)
}

// getAll reads every page of a list.
func (s *stage) getAll(path string, count int) job {
	return func() error {
		for found, cursor := 0, ""; ; {
			var page struct {
				Items []json.RawMessage
				Next  string
			}
			err := s.Web.Call(s.ctx, http.MethodGet, fmt.Sprintf("%s?limit=%d&cursor=%s", path, limits.MaxPage, cursor), "", &page)
			if found, cursor = found+len(page.Items), page.Next; err != nil || cursor == "" {
				return expect(err, found, count)
			}
		}
	}
}

// getFeed reads a feed until so many of its events have had a mark.
func (s *stage) getFeed(path, mark string, count int) job {
	return func() error {
		ctx, stop := context.WithTimeout(s.ctx, patience)
		defer stop()
		feed, err := s.Web.Open(ctx, http.MethodGet, path, "")
		if err != nil {
			return err
		}
		defer feed.Close()
		found := 0
		for lines := bufio.NewScanner(feed); found < count && lines.Scan(); {
			found += bytes.Count(lines.Bytes(), []byte(mark))
		}
		return expect(nil, found, count)
	}
}

// tally counts the items of a list or a feed that match, and stops at most.
func tally[T any](items iter.Seq2[T, error], most int, match func(T) bool) (found int, _ error) {
	for item, err := range items {
		if err != nil {
			return found, err
		}
		if match == nil || match(item) {
			if found++; found == most {
				break
			}
		}
	}
	return found, nil
}

func exactly[T any](count int, items iter.Seq2[T, error]) error {
	found, err := tally(items, count+1, nil)
	return expect(err, found, count)
}

func (s *stage) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(s.ctx, s.program, args...)
	command.Env = append(slices.Clone(s.Deployment.Env), "REINS_ADDR="+s.Deployment.GRPC, "REINS_TOKEN="+s.Deployment.AdminToken)
	return command
}

func (s *stage) output(args ...string) (string, error) {
	command := s.command(args...)
	var complaint strings.Builder
	command.Stderr = &complaint
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &complaint)
	}
	s.exited += command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	return string(text), nil
}

// cli runs the program, as a whole process, and wants a mark so many times in what it prints.
func (s *stage) cli(mark string, count int, args ...string) job {
	return func() error {
		text, err := s.output(args...)
		return holds(err, text, mark, count)
	}
}

// saved returns a file with what the program prints.
func (s *stage) saved(args ...string) string {
	var text string
	s.do(func() (err error) {
		text, err = s.output(args...)
		return err
	})
	return s.file(s.folder(), "saved", text)
}

// tool calls a tool of "reins mcp --decide", which is already running.
func (s *stage) tool(name string, arguments map[string]any, mark string, count int) job {
	s.do(func() (err error) {
		if s.assistant != nil {
			return nil
		}
		token, err := s.output("token", "create", "assistant", "--scope", "decide")
		if err != nil {
			return err
		}
		command := s.command("mcp", "--decide")
		command.Env = append(command.Env, "REINS_TOKEN="+strings.TrimSpace(token))
		s.assistant, err = mcp.NewClient(&mcp.Implementation{Name: "wide"}, nil).Connect(s.ctx, &mcp.CommandTransport{Command: command}, nil)
		if err == nil {
			s.Cleanup(func() { _ = s.assistant.Close() })
		}
		return err
	})
	return func() error {
		result, err := s.assistant.CallTool(s.ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
		if err != nil {
			return err
		}
		text, _ := result.Content[0].(*mcp.TextContent)
		return holds(nil, text.Text, mark, count)
	}
}

// timePage times a load of the page at an address, until it has drawn an element with a text.
func (s *stage) timePage(feature, address, selector, text string) {
	s.do(s.signIn)
	leave := func() error { return chromedp.Do(s.browser, chromedp.Navigate("about:blank")) }
	defer s.do(leave) // An open page follows the feeds, which would weigh on what is timed next.
	s.repeat(feature, onPage, 3, func() job {
		s.do(leave)
		return func() error { return s.visit(address, selector, text) }
	})
}

func (s *stage) visit(address, selector, text string) error {
	ctx, stop := context.WithTimeout(s.browser, patience)
	defer stop()
	if err := chromedp.Do(ctx, chromedp.Navigate("http://"+s.Deployment.HTTP+"/"+address)); err != nil {
		return err
	}
	return sees(ctx, selector, text)
}

// sees asks for the element's height, so that the time includes its layout.
func sees(ctx context.Context, selector, text string) error {
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].some((e) => e.textContent.includes(%q) && e.offsetHeight > 0)`, selector, text)
	for ; ; time.Sleep(5 * time.Millisecond) {
		if seen, err := chromedp.Run(ctx, chromedp.Evaluate[bool](script)); seen || err != nil {
			return err
		}
	}
}

// signIn starts a headless Chromium that can reach only loopback, if none is running.
func (s *stage) signIn() error {
	if s.browser != nil {
		return nil
	}
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.WSURLReadTimeout(patience), chromedp.DisableGPU, chromedp.WindowSize(1200, 760), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	s.Cleanup(stop)
	s.browser, stop = chromedp.NewContext(allocator)
	s.Cleanup(stop)
	if err := chromedp.Do(s.browser); err != nil {
		return fmt.Errorf("starting Chromium: %w", err)
	}
	if err := s.visit("", "button", "Sign in with a token"); err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(s.browser, patience)
	defer stop()
	submit := fmt.Sprintf(`((form) => (form.token.value = %q, form.requestSubmit(), true))(document.forms[0])`, s.Deployment.AdminToken)
	if _, err := chromedp.Run(ctx, chromedp.Evaluate[bool](submit)); err != nil {
		return err
	}
	return sees(ctx, ".status", "Live")
}
