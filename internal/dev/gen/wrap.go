package gen

import (
	"fmt"
	"strconv"
	"strings"
)

// LogWrappers put a line of a server's log, the nth, into what runs or collects it.
var LogWrappers = map[string]func(host, line string, n int) string{
	"bare": func(_, line string, _ int) string { return line },
	"journal": func(host, line string, n int) string {
		return fmt.Sprintf("Mar 04 10:%02d:%02d %s k3s[812]: %s", n/60%60, n%60, host, line)
	},
	"container": func(_, line string, n int) string {
		return fmt.Sprintf("2025-03-04T10:00:00.%09dZ stderr F %s", n, line)
	},
	"kubectl": func(host, line string, _ int) string { return "[pod/etcd-" + host + "/etcd] " + line },
	"Compose": func(host, line string, _ int) string { return "\x1b[36m" + host + "_1  |\x1b[0m " + line },
	"Talos":   func(host, line string, _ int) string { return host + ": " + line + "   \r" },
	"grep -n": func(_, line string, n int) string { return strconv.Itoa(n+1) + ":" + line },
	"quoted":  func(_, line string, _ int) string { return "> " + line },
	"Docker": func(_, line string, n int) string {
		return fmt.Sprintf(`{"log":%s,"stream":"stderr","time":"2025-03-04T10:00:00.%09dZ"}`, strconv.Quote(line+"\n"), n)
	},
	"journal as JSON": func(host, line string, _ int) string {
		return fmt.Sprintf(`{"_HOSTNAME":%q,"MESSAGE":%q,"_PID":"812"}`, host, line)
	},
	"CSV": func(host, line string, _ int) string {
		return host + `,"` + strings.ReplaceAll(line, `"`, `""`) + `",stderr`
	},
	"k0s": func(host, line string, _ int) string {
		return "Mar 04 10:00:01 " + host + ` k0s[812]: time="2025-03-04 10:00:01" level=info msg=` + strconv.Quote(line) + " component=etcd"
	},
}

// WrapLog returns the lines of a host's log as one of the [LogWrappers] shows them.
func WrapLog(wrapper, host string, lines []string) string {
	var b strings.Builder
	for n, line := range lines {
		b.WriteString(LogWrappers[wrapper](host, line, n) + "\n")
	}
	return b.String()
}
