package cli

import (
	"net/url"
	"slices"

	"github.com/raftguard/raftguard/internal/etcd/advice"
	"github.com/raftguard/raftguard/internal/peerurl"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/plan"
)

// reword replaces the steps' descriptions and commands, which are for plain
// etcdctl, with those for the user's platform, flags and endpoints.
func reword(steps []plan.Step, tools advice.Tools, to advice.Addresses) {
	for i, s := range steps {
		steps[i].Description, steps[i].Command = tools.Instruct(advice.Step{
			Action:         string(s.Action),
			Before:         s.Before,
			Member:         membership.Member{ID: s.Member, Name: s.Name, PeerURLs: s.PeerURLs},
			Change:         s.Change,
			Pause:          s.Pause,
			EmptyData:      s.EmptyData,
			InitialCluster: s.InitialCluster,
		}, to)

		// A member that moves to another host takes its client URL with it. The
		// entry stays, empty, to show that the others' URLs are still to be used.
		if s.Action == plan.Update && to.ClientURL[s.Member] != "" && leavesHost(s, to.ClientURL[s.Member]) {
			to.ClientURL[s.Member] = ""
		}
	}
}

// leavesHost reports whether an update takes a member away from the host of a URL.
func leavesHost(update plan.Step, clientURL string) bool {
	onThatHost := func(peerURL string) bool { return hostname(peerURL) == hostname(clientURL) }
	before, _ := update.Before.Member(update.Member)
	return slices.ContainsFunc(before.PeerURLs, onThatHost) && !slices.ContainsFunc(update.PeerURLs, onThatHost)
}

// hostname returns "" for what is no URL with a host.
func hostname(text string) string {
	parsed, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

// addressesIn picks one client URL for each member: one that the user gave as an
// endpoint, or else its first. A URL that several members have, as in a redacted
// paste, tells nothing about where it leads.
func addressesIn(clientURLs map[membership.ID][]string, endpoints []string, via membership.ID) advice.Addresses {
	owners := map[string]int{}
	for _, urls := range clientURLs {
		for _, u := range urls {
			owners[peerurl.Key(u)]++
		}
	}
	var given []string
	for _, endpoint := range endpoints {
		given = append(given, endpoint, "http://"+endpoint, "https://"+endpoint)
	}

	to := advice.Addresses{ClientURL: map[membership.ID]string{}, Via: via}
	for id, urls := range clientURLs {
		for _, u := range urls {
			usable := owners[peerurl.Key(u)] == 1 && hostname(u) != ""
			if usable && (to.ClientURL[id] == "" || peerurl.Overlap(given, []string{u})) {
				to.ClientURL[id] = u
			}
		}
	}
	return to
}

// planNotes returns what the user should know before following the plan.
func planNotes(p plan.Plan, tools advice.Tools) []string {
	var notes []string
	if warning, found := firstUnconfirmed(p); found {
		notes = append(notes, tools.Warning(warning))
	}

	// The command cannot tell a member that has just been restarted from one that
	// has been down for a week.
	for _, s := range p.Steps {
		if s.Action != plan.Restart || s.Before.Counts().Voters == 1 {
			continue
		}
		var absent []membership.ID
		for _, m := range s.Before.Members() {
			if m.Role.Votes() && m.Presence() != membership.Up && m.ID != s.Member {
				absent = append(absent, m.ID)
			}
		}
		if m, _ := s.Before.Member(s.Member); len(absent) > 0 && m.Presence() == membership.Up {
			return append(notes, "the plan restarts a member while "+s.Before.Describe(absent...)+
				" is not up; if you have just restarted that one, wait until it is back")
		}
	}
	return notes
}

// firstUnconfirmed returns the warning of the first step that needs a member
// which is up on its own word.
func firstUnconfirmed(p plan.Plan) (membership.Warning, bool) {
	for _, s := range p.Steps {
		ch := s.Change
		if s.Action == plan.Restart {
			ch = membership.Stop(s.Member)
		}
		for _, w := range membership.Check(s.Before, ch).Warnings() {
			if w.Code == membership.WarnUnconfirmed {
				return w, true
			}
		}
	}
	return membership.Warning{}, false
}
