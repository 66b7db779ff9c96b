package text

import "strings"

// harmless are the characters that mean nothing to a shell.
const harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/=@"

// ShellQuote makes s one argument to a POSIX shell. It adds quotes only where they
// are needed.
func ShellQuote(s string) string {
	// zsh expands a word that starts with "=" to the path of a command.
	if s != "" && s[0] != '=' && strings.Trim(s, harmless) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
