package membershiptest

import (
	"fmt"
	"strings"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// A Case is one change to one cluster.
type Case struct {
	Cluster membership.Cluster
	Change  membership.Change
}

// String returns a form such as: promote 2 on Sketch("leader learner:up").
func (c Case) String() string { return fmt.Sprintf("%v on Sketch(%q)", c.Change, SketchOf(c.Cluster)) }

// A Report says where a rule differs from [membership.Check]. Each list has the
// smallest cluster first.
type Report struct {
	// Cases is how many were tried.
	Cases int
	// Fatal are allowed by the rule, and take a cluster that has quorum to one that has none.
	Fatal []Case
	// Incautious are allowed by the rule, and refused by Check for another reason,
	// such as a learner that lags, or a quorum that is lost already.
	Incautious []Case
	// OverStrict are refused by the rule, and allowed by Check.
	OverStrict []Case
}

// Audit asks a rule about one kind of change, to each member of each of the
// [SmallClusters] of up to maxMembers. For an addition, id is the newcomer's. The
// rule reports whether it allows the change. It is not asked about a malformed one,
// such as the promotion of a voter or the removal of the last.
//
// Audit panics if there is no case to try: for a joint kind, or too few members.
func Audit(kind membership.Kind, maxMembers int, allows func(c membership.Cluster, id membership.ID) bool) Report {
	var r Report
	for c := range SmallClusters(maxMembers) {
		for _, id := range subjects(c, kind) {
			ch := changeOf(kind, id)
			after, err := c.Apply(ch)
			if err != nil {
				continue
			}
			r.Cases++
			theirs := allows(c, id)
			ours := membership.Check(c, ch).Allowed()
			switch {
			case theirs && hasQuorum(c) && !hasQuorum(after):
				r.Fatal = append(r.Fatal, Case{c, ch})
			case theirs && !ours:
				r.Incautious = append(r.Incautious, Case{c, ch})
			case ours && !theirs:
				r.OverStrict = append(r.OverStrict, Case{c, ch})
			}
		}
	}
	if r.Cases == 0 {
		panic(fmt.Sprintf("membershiptest: there is no %v to audit with maxMembers %d", kind, maxMembers))
	}
	return r
}

// subjects returns the members of a small cluster that a kind of change can be about.
func subjects(c membership.Cluster, kind membership.Kind) []membership.ID {
	members := c.Members()
	if addsMember(kind) {
		return []membership.ID{membership.ID(len(members) + 1)}
	}
	var ids []membership.ID
	for _, m := range members {
		ids = append(ids, m.ID)
	}
	return ids
}

func hasQuorum(c membership.Cluster) bool { return c.Quorum().Status() == quorum.Held }

// String returns the counts, and the smallest case of each list with the reason
// that [membership.Check] gives.
func (r Report) String() string {
	lines := []string{fmt.Sprintf("of %d cases, %d are fatal, %d incautious and %d over-strict",
		r.Cases, len(r.Fatal), len(r.Incautious), len(r.OverStrict))}
	show := func(title string, cases []Case) {
		if len(cases) == 0 {
			return
		}
		v := membership.Check(cases[0].Cluster, cases[0].Change)
		lines = append(lines, fmt.Sprintf("smallest %s: %v", title, cases[0]), "  raftguard: "+v.String(), "  "+v.Explanation())
	}
	show("fatal", r.Fatal)
	show("incautious", r.Incautious)
	show("over-strict", r.OverStrict)
	return strings.Join(lines, "\n")
}
