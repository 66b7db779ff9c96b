package plan

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/raftguard/raftguard/membership"
)

// A task is one member that the goal is about.
type task struct {
	member  membership.Member // as observed, or as it will be added
	first   stage
	standIn bool // its ID is made up
	unique  bool // it takes over a peer URL, or gives one up
}

// A stage is how far a task has come.
type stage byte

const (
	absent   stage = iota // to be added
	listed                // a learner, to be started or awaited
	ready                 // a learner, to be promoted
	unwanted              // to be removed
	done

	// young is a flag on the other stages: started since the last wait.
	young stage = 1 << 4
)

// is reports whether m is the newcomer, added already.
func (n Newcomer) is(m membership.Member) bool {
	if n.ID != 0 {
		return n.ID == m.ID
	}
	// A member under another name has the URL by mistake, which the rule refuses.
	sameName := n.Name == "" || m.Name == "" || n.Name == m.Name
	return sameName && slices.ContainsFunc(n.PeerURLs, func(u string) bool {
		return slices.ContainsFunc(m.PeerURLs, func(v string) bool { return address(u) == address(v) })
	})
}

// address is a URL as the safety rule compares it.
func address(url string) string { return strings.ToLower(strings.TrimSuffix(url, "/")) }

// markUnique flags the tasks that share a peer URL, since their order matters.
func markUnique(tasks []task) {
	holder := map[string]int{}
	for i, t := range tasks {
		for _, url := range t.member.PeerURLs {
			if j, shared := holder[address(url)]; shared && t.first == absent {
				tasks[i].unique, tasks[j].unique = true, true
			}
			holder[address(url)] = i
		}
	}
}

func (g Goal) validate() error {
	if len(g.Add)+len(g.Promote)+len(g.Remove) > 2*membership.MaxMembers {
		return invalidGoal("it names over 2,000 members")
	}
	ids := slices.Concat(g.Promote, g.Remove)
	seen := map[string]bool{}
	for _, n := range g.Add {
		if n.ID != 0 {
			ids = append(ids, n.ID)
		} else if n.Name == "" && len(n.PeerURLs) == 0 {
			return invalidGoal("a newcomer has no name, peer URL or ID")
		}
		for _, word := range append([]string{n.Name}, n.PeerURLs...) {
			if !utf8.ValidString(word) || strings.IndexFunc(word, func(r rune) bool { return !unicode.IsPrint(r) }) >= 0 {
				return invalidGoal("a newcomer's name or URL has a character that is not printable")
			}
			if word != "" && seen[word] {
				return invalidGoal("two newcomers share a name or a peer URL")
			}
			seen[word] = true
		}
	}
	slices.Sort(ids)
	for i, id := range ids {
		if id == 0 {
			return invalidGoal("0 is not a member ID")
		}
		if i > 0 && id == ids[i-1] {
			return invalidGoal("it names " + id.String() + " twice")
		}
	}
	return nil
}

func invalidGoal(cause string) error { return fmt.Errorf("%w goal: %s", membership.ErrInvalid, cause) }

// tasks returns what is left of the goal in c.
func (g Goal) tasks(c membership.Cluster) ([]task, error) {
	s := c.State()
	taken := map[membership.ID]bool{}
	for _, id := range slices.Concat(s.Removed, g.Promote, g.Remove) {
		taken[id] = true
	}
	for _, n := range g.Add {
		taken[n.ID] = true
	}
	var tasks []task
	var stayers []membership.Member
	for _, m := range s.Members {
		if taken[m.ID] = true; slices.Contains(g.Remove, m.ID) {
			tasks = append(tasks, task{member: m, first: unwanted})
		} else {
			stayers = append(stayers, m)
		}
	}

	claimed := map[membership.ID]bool{}
	standIn := ^membership.ID(0)
	for _, n := range g.Add {
		t := task{member: membership.Member{ID: n.ID, Name: n.Name, PeerURLs: slices.Clone(n.PeerURLs), Zone: n.Zone}}
		switch i := slices.IndexFunc(stayers, n.is); {
		case i >= 0 && (claimed[stayers[i].ID] || slices.ContainsFunc(stayers[i+1:], n.is)):
			return nil, invalidGoal("the peer URLs of " + stayers[i].String() + " do not single out one newcomer and one member")
		case i >= 0:
			t = resume(stayers[i], n)
			claimed[t.member.ID] = true
		case n.ID == 0:
			for taken[standIn] {
				standIn--
			}
			t.member.ID, t.standIn, taken[standIn] = standIn, true, true
		}
		tasks = append(tasks, t)
	}

	for _, id := range slices.Sorted(slices.Values(g.Promote)) {
		m, found := c.Member(id)
		if claimed[id] || m.Role.Votes() {
			continue
		}
		// A learner that ran and is not up is not assumed to return. Like an ID
		// that is no member's, it goes straight to the verdict, which says why not.
		m.ID = id
		t := task{member: m, first: ready}
		if found && (!m.Started || m.Liveness == membership.Up && m.Sync != membership.CaughtUp) {
			t.first = listed
		}
		tasks = append(tasks, t)
	}
	markUnique(tasks)
	return tasks, nil
}

// resume returns the task of a newcomer that is a member already.
func resume(m membership.Member, n Newcomer) task {
	if m.Name == "" {
		m.Name = n.Name
	}
	if m.Zone == "" {
		m.Zone = n.Zone
	}
	switch {
	case m.Role.Votes():
		return task{member: m, first: done}
	case m.Started && m.Liveness == membership.Up && m.Sync == membership.CaughtUp:
		return task{member: m, first: ready}
	}
	return task{member: m, first: listed}
}
