package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
)

// startBrowser starts a headless Chromium that can reach only loopback.
func startBrowser(t *testing.T) context.Context {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testenv.Program(t, "chromium", "apt-get install chromium")), chromedp.WSURLReadTimeout(patience),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	require.NoError(t, chromedp.Do(browser))
	return browser
}

// tab is a window of the browser. An exception or a breach of the page's policy fails its test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(browser context.Context, t *testing.T, url string) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
	require.NoError(t, chromedp.Do(ctx))
	var listening sync.WaitGroup
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && (message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy")) {
				t.Errorf("the page reported: %s", message.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		listening.Wait()
	})
	p := &tab{t, ctx}
	p.Do(chromedp.EmulateViewport(1200, 760), chromedp.Navigate(url))
	return p
}

// signedIn opens the page and pastes the caller's token.
func (c *caller) signedIn(browser context.Context) *tab {
	c.of.t.Helper()
	p := openTab(browser, c.of.t, "http://"+c.httpAddr+"/")
	p.Fill("token", c.Token)
	p.Press("Sign in with a token")
	p.Sees(".status", "Live")
	return p
}

func (p *tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	require.NoError(p.t, chromedp.Do(ctx, steps...))
}

// until waits for a script to give something other than null or false, across page loads too.
func until[T any](p *tab, format string, args ...any) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience/2)
	defer cancel()
	script := fmt.Sprintf(format, args...)
	for {
		found, err := chromedp.Run(ctx, chromedp.Evaluate[[]T]("[("+script+")].filter((v) => v !== false && v != null)"))
		if err == nil && len(found) == 1 {
			return found[0]
		}
		select {
		case <-time.After(30 * time.Millisecond):
		case <-ctx.Done():
			text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText.slice(0, 3000)"))
			require.FailNow(p.t, "the page never came to this", "%s\n%v\nIt shows:\n%s", script, err, text)
		}
	}
}

// Sees waits for an element that shows a text, and returns all that it shows.
func (p *tab) Sees(selector, text string) string {
	p.t.Helper()
	return until[string](p, `[...document.querySelectorAll(%s)].map((e) => e.innerText).find((shown) => shown.includes(%s))`, quote(selector), quote(text))
}

// Counts waits for so many elements.
func (p *tab) Counts(selector string, count int) {
	p.t.Helper()
	until[bool](p, `document.querySelectorAll(%s).length === %d`, quote(selector), count)
}

// Click waits for an enabled, uncovered element whose text starts so, and clicks it before the layout can shift.
func (p *tab) Click(selector, text string) {
	p.t.Helper()
	until[bool](p, `[...(document.querySelector("dialog") ?? document).querySelectorAll(%s)]
		.filter((e) => e.textContent.startsWith(%s) && !e.matches(":disabled")).some((e) => {
			e.scrollIntoView({block: "nearest"});
			const box = e.getBoundingClientRect();
			return e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)) && (e.focus(), e.click(), true);
		})`, quote(selector), quote(text))
}

func (p *tab) Press(label string) {
	p.t.Helper()
	p.Click("button", label)
}

// Fill replaces what a field holds, and returns what it held.
func (p *tab) Fill(name, text string) string {
	p.t.Helper()
	before := until[string](p, `[...document.getElementsByName(%s)].filter((e) => !e.matches(":disabled")).map((e) => (e.focus(), e.select(), e.value))[0]`, quote(name))
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(p.t, err)
	return before
}

// Key sends a key's press, or what a key that is held down sends.
func (p *tab) Key(key string, held bool) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: key, AutoRepeat: &held})
	require.NoError(p.t, err)
}

// Open picks a request from the list, and waits until it takes decisions.
func (p *tab) Open(id string) {
	p.t.Helper()
	p.Click(`li[data-id="`+id+`"] a`, "")
	p.Ready(id)
}

func (p *tab) Ready(id string) {
	p.t.Helper()
	p.Counts(`article[data-id="`+id+`"] form > fieldset:enabled`, 1)
}

// Look checks that the page fits a phone and that its controls have names. With REINS_SCREENSHOTS=DIR it also saves pictures.
func (p *tab) Look(name string) {
	p.t.Helper()
	assert.Empty(p.t, until[[]string](p, `[...document.querySelectorAll("button, a, input, select, textarea")]
		.filter((e) => !(e.ariaLabel || e.labels?.[0]?.textContent || e.matches("a, button") && e.textContent)).map((e) => e.outerHTML)`))
	for _, width := range []int64{390, 1200} {
		p.Do(chromedp.EmulateViewport(width, 760))
		until[bool](p, `innerWidth === %d && [...document.querySelectorAll("html, .pane, .scroll, dialog")].every((e) => e.scrollWidth <= e.clientWidth)`, width)
		if folder := os.Getenv("REINS_SCREENSHOTS"); folder != "" {
			for _, scheme := range []string{"dark", "light"} {
				p.screenshot(scheme, filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)))
			}
		}
	}
}

func (p *tab) screenshot(scheme, file string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(p.t, err)
	picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	require.NoError(p.t, err)
	require.NoError(p.t, os.WriteFile(file, picture, 0o600))
}
