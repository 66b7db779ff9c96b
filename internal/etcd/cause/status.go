package cause

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/raftguard/raftguard/membership"
)

// Complaints are what a member lists as "errors" in its status.
type Complaints struct {
	Alarms   []membership.Alarm
	NoLeader bool
	Unknown  bool // there is something else, which is not understood
}

var alarm = regexp.MustCompile(`(?:memberID: ?(\d+)\s+)?alarm: ?([A-Z][A-Z_]*)\b`)

// InStatus reads the errors of a status, or a row of "alarm list".
func InStatus(texts ...string) (Complaints, error) {
	const noLeader = "etcdserver: no leader"
	var c Complaints
	for _, text := range texts {
		if strings.Contains(text, "alarm:") {
			for _, match := range alarm.FindAllStringSubmatch(text, -1) {
				id, err := strconv.ParseUint(cmp.Or(match[1], "0"), 10, 64)
				if err != nil {
					return Complaints{}, errors.New("an alarm's member ID is out of range")
				}
				c.Alarms = append(c.Alarms, membership.Alarm{Member: membership.ID(id), Type: membership.AlarmType(match[2])})
			}
			text = alarm.ReplaceAllString(text, "")
		}
		c.NoLeader = c.NoLeader || strings.Contains(text, noLeader)
		c.Unknown = c.Unknown || strings.Trim(strings.ReplaceAll(text, noLeader, ""), " ,[]") != ""
	}
	return c, nil
}
