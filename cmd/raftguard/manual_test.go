package main

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/raftguard/raftguard/cmd/raftguard/internal/cli"
	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/internal/dev/golden"
)

// TestMain runs the tests at the root of the repository, as the manual's commands are run.
func TestMain(m *testing.M) {
	if err := os.Chdir("../.."); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func pages() []string {
	return append(gen.Must(filepath.Glob("docs/*.md")), "README.md", "CONTRIBUTING.md")
}

func read(path string) string { return string(gen.Must(os.ReadFile(path))) }

func raftguard(stdin string, args ...string) (int, string) {
	var out strings.Builder
	code := cli.Run(context.Background(), args, cli.System{
		Stdin: strings.NewReader(stdin), Stdout: &out, Stderr: &out, Getenv: func(key string) string { return map[string]string{"COLUMNS": "110"}[key] },
	})
	return code, out.String()
}

// blocks returns the manual's code blocks in a language.
func blocks(t *testing.T, language string) (found []string) {
	for _, page := range pages() {
		for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(page), -1) {
			found = append(found, match[1])
		}
	}
	require.NotEmpty(t, found)
	return found
}

func TestCommandsGiveTheOutputShown(t *testing.T) {
	commands := 0
	for _, page := range pages() {
		commands += golden.Transcript(t, page, func(command string) string {
			args := strings.Fields(strings.TrimPrefix(command, "go run ./cmd/"))
			require.Equal(t, "raftguard", args[0])
			require.Contains(t, args, "-f", "the manual's commands read samples")
			_, out := raftguard("", args[1:]...)
			return out
		})
	}
	assert.Positive(t, commands)
}

func TestSnapshotsOpen(t *testing.T) {
	for _, block := range blocks(t, "json") {
		code, out := raftguard(block, "snapshot")
		assert.Equal(t, 0, code, out)
	}
}

// Each snippet is an excerpt of code that is compiled and tested.
func TestGoSnippetsAreExcerpts(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var code strings.Builder
	require.NoError(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if entry.IsDir() && (path == ".git" || path == ".cache") {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".go") {
			code.WriteString(read(path))
		}
		return err
	}))
	all := squeeze(code.String())
	for _, block := range blocks(t, "go") {
		if !strings.Contains(all, squeeze(block)) {
			t.Errorf("no Go file has this:\n%s", block)
		}
	}
}

func TestEveryCodeAndFlagIsInTheManual(t *testing.T) {
	var manual string
	for _, page := range pages() {
		manual += read(page)
	}
	codes := regexp.MustCompile(`(?:Reason|Code|Action) += "([a-z-]+)"`)
	count := 0
	for _, file := range gen.Must(filepath.Glob("*/*.go")) {
		for _, match := range codes.FindAllStringSubmatch(read(file), -1) {
			if count++; !strings.Contains(manual, "`"+match[1]+"`") {
				t.Errorf("%s: the code %s is missing", file, match[1])
			}
		}
	}
	assert.Greater(t, count, 50)

	_, help := raftguard("", "--help")
	for _, flag := range regexp.MustCompile(`--[a-z][a-z-]+`).FindAllString(help, -1) {
		if !strings.Contains(manual, flag) {
			t.Errorf("the flag %s is missing", flag)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, link := range regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`).FindAllStringSubmatch(read(page), -1) {
			if strings.HasPrefix(link[1], "https://") {
				continue
			}
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && link[2] != "" {
				assert.Regexp(t, "(?im)^#+ "+strings.ReplaceAll(link[2], "-", "[- ]")+"$", read(target), page)
			}
		}
	}
}
