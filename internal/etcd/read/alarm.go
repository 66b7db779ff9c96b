package read

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/etcd/evidence"
	"github.com/raftguard/raftguard/membership"
)

// alarmForm is "alarm list" in the simple form. Prose that mentions an alarm raises none.
type alarmForm struct{}

func (f *alarmForm) read(s *scanner, line string) bool {
	isRow := strings.Contains(line, "memberID:") || strings.HasPrefix(line, "alarm:")
	if !isRow || !alarmPattern().MatchString(line) {
		return false
	}
	s.begin(f)
	takeAlarms(s.facts, s.at, line)
	return true
}

func (*alarmForm) end(*scanner) {}

var (
	alarmPattern = lazyPattern(`(?:memberID: ?(\d+)\s+)?alarm: ?([A-Z][A-Z_]*)\b`)
	runAlarmList = "run: " + advice.Tools{}.Command(advice.ListAlarms)
)

// takeAlarms adds the alarms in text, and returns the rest of it.
func takeAlarms(facts *evidence.Set, at evidence.Place, text string) string {
	if !strings.Contains(text, "alarm:") {
		return text
	}
	return alarmPattern().ReplaceAllStringFunc(text, func(match string) string {
		parts := alarmPattern().FindStringSubmatch(match)
		id, err := strconv.ParseUint(cmp.Or(parts[1], "0"), 10, 64)
		if err != nil {
			facts.Fail(at, "an alarm's member ID is out of range; %s", runAlarmList)
		}
		AddAlarm(facts, at, membership.ID(id), parts[2])
		return ""
	})
}

// AddAlarm takes an alarm's type by its name or its number.
func AddAlarm(facts *evidence.Set, at evidence.Place, member membership.ID, kind string) {
	t := membership.AlarmType(kind)
	switch {
	case kind == "" || kind == "0" || kind == "NONE":
		return
	case kind == "1":
		t = membership.NoSpace
	case kind == "2":
		t = membership.Corrupt
	case isCutShort(t, membership.NoSpace), isCutShort(t, membership.Corrupt):
		facts.Fail(at, "an alarm is cut off; %s", runAlarmList)
	}
	facts.AddAlarm(at, membership.Alarm{Member: member, Type: t})
}

func isCutShort(seen, whole membership.AlarmType) bool {
	return seen != whole && strings.HasPrefix(string(whole), string(seen))
}
