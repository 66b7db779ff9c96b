package live

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/etcdview"
	"github.com/raftguard/raftguard/membership"
)

// conclude turns the answers into a cluster.
func (r *round) conclude(loginErr error) (etcdview.Result, error) {
	lists := r.memberLists()
	if len(lists) == 0 {
		return etcdview.Result{}, r.noList(loginErr)
	}
	for _, base := range r.urls() {
		a := r.answers[base]
		if errors.Is(a.listErr, errTooLarge) || errors.Is(a.statusErr, errTooLarge) {
			return etcdview.Result{}, fmt.Errorf("%s: %w", base, errTooLarge)
		}
		if id := cmp.Or(a.list.Header.ClusterID, a.status.Header.ClusterID); slices.Contains(r.given, base) && id != 0 && id != r.cluster {
			return etcdview.Result{}, fmt.Errorf("the endpoints are in two clusters, with the IDs %x and %x; give those of one", min(id, r.cluster), max(id, r.cluster))
		}
	}

	var view etcdview.View
	for _, l := range lists {
		etcdview.AddMembers(&view, l.Header, l.Members)
	}
	notes := r.addStatuses(&view, lists[0].Members)
	result, err := view.Result()
	if err != nil {
		return result, fmt.Errorf("the members' answers do not agree, as they may not while a change is under way; try again: %w", err)
	}
	if loginErr != nil {
		notes = append(notes, "the login, which needs quorum, did not succeed: "+loginErr.Error())
	}
	if len(notes) > 0 {
		notes = append(notes[:min(len(notes), 10)], "to probe with etcdctl instead: "+r.etcdctlPipe(clientURLs(lists[0].Members)))
	}
	result.Notes = append(result.Notes, notes...)
	return result, nil
}

// memberLists returns the leader's list, since a member that lags or is cut off
// has an old one. With no leader's, it returns them all, and they must agree.
func (r *round) memberLists() []memberList {
	var all, leaders []memberList
	for _, base := range r.urls() {
		a := r.answers[base]
		if a.listErr != nil || a.list.Header.ClusterID != r.cluster {
			continue
		}
		if all = append(all, a.list); a.statusErr == nil && a.status.Leader == a.list.Header.MemberID {
			leaders = append(leaders, a.list)
		}
	}
	if len(leaders) > 0 {
		return leaders
	}
	return all
}

// addStatuses credits each answer to the member that it should have come from,
// and returns notes on those that it sets aside.
func (r *round) addStatuses(view *etcdview.View, members []member) (notes []string) {
	owners, listed := map[string][]uint64{}, map[uint64]bool{}
	for _, m := range members {
		listed[m.ID] = true
		for _, base := range baseURLs(m.ClientURLs) {
			owners[base] = append(owners[base], m.ID)
		}
		if len(m.ClientURLs) > 0 && len(baseURLs(m.ClientURLs)) == 0 {
			notes = append(notes, fmt.Sprintf("%x has no HTTP client URL, so it was not asked", m.ID))
		}
	}
	for _, base := range r.urls() {
		a := r.answers[base]
		switch id := a.status.Header.MemberID; {
		case a.statusErr != nil:
		case a.status.Header.ClusterID != r.cluster:
			notes = append(notes, fmt.Sprintf("%s answers for another cluster, %x, so the answer is set aside", base, a.status.Header.ClusterID))
		case !listed[id], owners[base] != nil && !slices.Contains(owners[base], id) && !slices.Contains(r.given, base):
			notes = append(notes, fmt.Sprintf("%s answers as %v, which is not the member expected there, so the answer is set aside", base, membership.ID(id)))
		default:
			r.answeredAt[id] = base
			etcdview.AddStatus(view, "", a.status, nil)
		}
	}
	for _, base := range r.urls() {
		switch err, ids := r.answers[base].statusErr, owners[base]; {
		case err == nil, len(ids) != 1, r.answeredAt[ids[0]] != "":
		case silent(err):
			etcdview.AddStatus[header](view, base, nil, errSilent)
		default:
			notes = append(notes, fmt.Sprintf("%s: %v; that says nothing about its liveness", base, err))
		}
	}
	return notes
}

func clientURLs(members []member) []string {
	var urls []string
	for _, m := range members {
		urls = append(urls, baseURLs(m.ClientURLs)...)
	}
	return urls
}

// noList says why no endpoint gave a member list, and what to run instead.
func (r *round) noList(loginErr error) error {
	var b strings.Builder
	b.WriteString("no endpoint gave a member list")
	for _, base := range r.given {
		fmt.Fprintf(&b, "\n  %s: %v", base, r.answers[base].listErr)
	}
	switch err := r.answers[r.given[0]].listErr; {
	case errors.Is(err, errTooLarge):
		return errors.New(b.String())
	case loginErr != nil:
		fmt.Fprintf(&b, "\n  the login, which needs quorum: %v", loginErr)
	case errors.Is(err, errDenied) && r.config.User == "":
		b.WriteString("\nlog in with --user NAME:PASSWORD")
	}
	fmt.Fprintf(&b, "\nif etcdctl gets an answer, pipe that in instead:\n  %s", r.etcdctlPipe(nil))
	fmt.Fprintf(&b, "\nif not, as when a survivor has restarted without quorum, ask its peer URL (the default port is shown; it may need the peer certificate):\n  %s",
		r.curlPipe())
	return errors.New(b.String())
}
