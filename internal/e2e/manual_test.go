package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
)

// page is what links need of a Markdown file. Its links start from the repository's root.
type page struct{ links, anchors []string }

func readManual(t *testing.T) map[string]page {
	fenced, heading := regexp.MustCompile("(?ms)^```.*?^```$"), regexp.MustCompile(`(?m)^#+ (.*)$`)
	link, punctuation := regexp.MustCompile(`\]\(([^):]+)\)`), regexp.MustCompile(`[^\w -]`)
	names := []string{"README.md"}
	for _, pattern := range []string{"docs/*.md", "docs/*/*.md"} {
		found, err := fs.Glob(os.DirFS(testenv.Root()), pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found)
		names = append(names, found...)
	}
	pages := map[string]page{}
	for _, name := range names {
		var p page
		text := fenced.ReplaceAllString(contentOf(t, filepath.Join(testenv.Root(), name)), "")
		for _, title := range heading.FindAllStringSubmatch(text, -1) {
			p.anchors = append(p.anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
		}
		for _, target := range link.FindAllStringSubmatch(text, -1) {
			if strings.HasPrefix(target[1], "#") {
				p.links = append(p.links, name+target[1])
			} else {
				p.links = append(p.links, path.Join(path.Dir(name), target[1]))
			}
		}
		pages[name] = p
	}
	return pages
}

func TestTheManualsLinksResolve(t *testing.T) {
	t.Parallel()
	pages := readManual(t)
	for name, p := range pages {
		for _, link := range p.links {
			file, anchor, anchored := strings.Cut(link, "#")
			_, err := os.Stat(filepath.Join(testenv.Root(), file))
			if assert.NoError(t, err, "a link in %s", name) && anchored {
				assert.Contains(t, pages[file].anchors, anchor, "%s links to %s", name, link)
			}
		}
	}
}

func TestEachPageOfTheManualIsLinkedFromItsChapter(t *testing.T) {
	t.Parallel()
	pages := readManual(t)
	for name := range pages {
		if folder := path.Dir(name); folder == "docs" {
			assert.Contains(t, pages["README.md"].links, name)
		} else if folder != "." {
			assert.Contains(t, pages[folder+".md"].links, name, "%s.md", folder)
		}
	}
}

// The page's plan is saved and its bash blocks are run. A text block holds lines of the output, with … for what varies.
func TestTheStartPageWorksAsWritten(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "bash", "apt-get install bash")
	r := start(t)
	folder, id, output, checked := r.scratch(), "", "", 0
	blocks := regexp.MustCompile("(?s)```(yaml|bash|text)\n(.*?)```")
	for _, block := range blocks.FindAllStringSubmatch(contentOf(t, filepath.Join(testenv.Root(), "docs", "start.md")), -1) {
		switch kind, text := block[1], block[2]; kind {
		case "yaml":
			savedAs(t, filepath.Join(folder, "plan.yaml"), text)
		case "bash":
			reins := r.Command()
			command := exec.CommandContext(r.Context(), "bash", "-euc", `reins() { "$0" "$@"; }`+"\n"+text, reins.Path)
			command.Dir, command.Env = folder, append(reins.Environ(), "ID="+id)
			output = run(t, command).OK()
			if id == "" {
				id = regexp.MustCompile(`p_\w+`).FindString(output)
			}
		case "text":
			for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
				require.Regexp(t, "(?m)^"+strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")+"$", output)
			}
			checked++
		}
	}
	assert.Equal(t, 4, checked)
}
