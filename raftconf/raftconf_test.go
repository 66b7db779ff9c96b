package raftconf

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/confchange"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"pgregory.net/rapid"

	"github.com/raftguard/raftguard/internal/dev/gen"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
)

func TestMain(m *testing.M) { gen.Main(m, 500, 3000, 20000) }

func message(changes string, transition raftpb.ConfChangeTransition) *raftpb.ConfChangeV2 {
	cc := &raftpb.ConfChangeV2{Changes: gen.Must(raftpb.ConfChangesFromString(changes))}
	set(&cc.Transition, transition)
	return cc
}

const auto, implicit, explicit = raftpb.ConfChangeTransitionAuto, raftpb.ConfChangeTransitionJointImplicit, raftpb.ConfChangeTransitionJointExplicit

// restore has raft itself build c's configuration.
func restore(t require.TestingT, c membership.Cluster) confchange.Changer {
	changer := confchange.Changer{Tracker: tracker.MakeProgressTracker(1, 0), LastIndex: 1}
	// Restore takes a ConfState in 3.6, and a pointer to one in 3.7.
	var err error
	switch restore := any(confchange.Restore).(type) {
	case func(confchange.Changer, *raftpb.ConfState) (tracker.Config, tracker.ProgressMap, error):
		changer.Tracker.Config, changer.Tracker.Progress, err = restore(changer, gen.Must(ToConfState(c)))
	case func(confchange.Changer, raftpb.ConfState) (tracker.Config, tracker.ProgressMap, error):
		changer.Tracker.Config, changer.Tracker.Progress, err = restore(changer, *gen.Must(ToConfState(c)))
	default:
		err = fmt.Errorf("Restore is a %T", restore)
	}
	require.NoError(t, err)
	return changer
}

// raftApplies does with a message what a raft node does, up to its automatic leave.
func raftApplies(changer confchange.Changer, cc *raftpb.ConfChangeV2) (config tracker.Config, err error) {
	autoLeave, joint := cc.EnterJoint()
	switch {
	case len(cc.Changes) == 0:
		config, _, err = changer.LeaveJoint()
	case !joint:
		config, _, err = changer.Simple(cc.Changes...)
	default:
		changer.Tracker.Config, changer.Tracker.Progress, err = changer.EnterJoint(autoLeave, cc.Changes...)
		if config = changer.Tracker.Config; err == nil && autoLeave {
			config, _, err = changer.LeaveJoint()
		}
	}
	return config, err
}

// Whatever message we apply, raft applies to the same result. Whatever we turn
// down and raft does not is one of the places where we are stricter on purpose.
func TestAgainstChanger(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		c := gen.Edit(membershiptest.Clusters().Draw(t, "cluster"), func(s *membership.State) {
			s.ChangePending = false
			s.Incomplete = false
		})
		tokens := ""
		for range rapid.IntRange(0, 3).Draw(t, "parts") {
			id := gen.Pick(t, "id", gen.Pick(t, "member", c.Members()...).ID, gen.Pick[membership.ID](t, "other", 20, 21, 1, 2))
			tokens += fmt.Sprintf(" %s%d", gen.Pick(t, "op", "v", "l", "r"), id)
		}
		cc := message(tokens, auto)
		if tokens != "" {
			cc = message(tokens, gen.Pick(t, "transition", auto, implicit, explicit))
		}
		theirs, theirErr := raftApplies(restore(t, c), cc)

		ch, err := FromConfChange(c, cc)
		var next membership.Cluster
		if err == nil {
			next, err = c.Apply(ch)
		}
		var reason membership.Reason
		switch {
		case err == nil:
			seen["same"]++
			require.NoError(t, theirErr)
			require.Equal(t, theirs.String(), restore(t, next).Tracker.String())
			require.Equal(t, ch, gen.Must(FromConfChange(c, gen.Must(ToConfChange(c, ch)))))
		case theirErr == nil:
			require.ErrorAs(t, err, &reason)
			require.Contains(t, []membership.Reason{membership.ErrInvalid, membership.ErrNotFound, membership.ErrIDExists, membership.ErrIDRemoved}, reason)
			seen["stricter"]++
		default:
			seen["both refuse"]++
		}
	})
	t.Log(seen)
	assert.Len(t, seen, 3)
}

func TestStricterOnPurpose(t *testing.T) {
	c := membershiptest.Sketch("leader up learner:up removed=9")
	for changes, want := range map[string]membership.Reason{
		"v0":    membership.ErrInvalid,
		"u1":    membership.ErrInvalid,
		"r2 v2": membership.ErrInvalid,
		"r8":    membership.ErrNotFound,
		"v2":    membership.ErrIDExists,
		"l3":    membership.ErrIDExists,
		"l9":    membership.ErrIDRemoved,
	} {
		_, err := raftApplies(restore(t, c), message(changes, auto))
		require.NoError(t, err, changes)
		ch, err := FromConfChange(c, message(changes, auto))
		if err == nil {
			err = membership.Check(c, ch).Err()
		}
		require.ErrorIs(t, err, want, changes)
	}
}

func TestConfStateRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := membershiptest.Clusters().Draw(t, "cluster")
		back := gen.Must(FromConfState(gen.Must(ToConfState(c)))).State()
		require.Equal(t, []bool{c.State().Joint, c.State().AutoLeave}, []bool{back.Joint, back.AutoLeave})
		require.True(t, slices.EqualFunc(c.Members(), back.Members, func(a, b membership.Member) bool {
			return a.ID == b.ID && a.Role == b.Role && b.Presence() == membership.LivenessUnknown
		}))
	})
}

// A lone voter that takes on two more passes through this configuration.
func TestAnOldHalfOfOneVoter(t *testing.T) {
	c, err := FromConfState(&raftpb.ConfState{Voters: []uint64{1, 2, 3}, VotersOutgoing: []uint64{1}})
	require.NoError(t, err)
	assert.True(t, c.State().Joint)
	assert.Equal(t, 1, c.Quorum().Outgoing.Voters())
}

func TestMalformedConfStates(t *testing.T) {
	one, two := []uint64{1}, []uint64{2}
	leaving := &raftpb.ConfState{Voters: one}
	set(&leaving.AutoLeave, true)
	for i, cs := range []*raftpb.ConfState{
		nil, {}, leaving,
		{Voters: []uint64{0}},
		{Voters: []uint64{1, 1}},
		{Learners: one},
		{VotersOutgoing: one},
		{Voters: one, Learners: one},
		{Voters: one, LearnersNext: two},
		{Voters: one, VotersOutgoing: one, LearnersNext: one},
		{Voters: one, VotersOutgoing: two, Learners: two},
	} {
		_, err := FromConfState(cs)
		require.ErrorIs(t, err, membership.ErrInvalid, i)
	}
	_, err := ToConfState(membership.Cluster{})
	require.ErrorIs(t, err, membership.ErrInvalid)
}

func TestMalformedChanges(t *testing.T) {
	c := membershiptest.Sketch("leader up")
	oddType := message("v5", auto)
	set(&oddType.Changes[0].Type, raftpb.ConfChangeType(9))
	oddTransition := message("v5", 9)
	require.Panics(t, func() { oddTransition.EnterJoint() })
	for i, cc := range []raftpb.ConfChangeI{
		nil, (*raftpb.ConfChange)(nil), (*raftpb.ConfChangeV2)(nil), &raftpb.ConfChange{},
		oddType, oddTransition, message("", explicit), message("", implicit),
	} {
		_, err := FromConfChange(c, cc)
		require.ErrorIs(t, err, membership.ErrInvalid, i)
	}
	for _, ch := range []membership.Change{{}, membership.Stop(1), membership.TransferLeader(2), membership.Promote(9), membership.AddLearner(2)} {
		_, err := ToConfChange(c, ch)
		require.Error(t, err, ch)
	}
}

func TestFirstVersionOfConfChange(t *testing.T) {
	cc := &raftpb.ConfChange{}
	// The type is AddNode. The ID's field has another name in each of raft's releases.
	set(reflect.ValueOf(cc).Elem().FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, "NodeID") }).Addr().Interface(), uint64(2))
	assert.Equal(t, membership.Promote(2), gen.Must(FromConfChange(membershiptest.Sketch("up learner"), cc)))
	assert.Equal(t, membership.AddVoter(2), gen.Must(FromConfChange(membershiptest.Sketch("up"), cc)))
}

func TestAnIDNamedTwice(t *testing.T) {
	_, err := FromConfChange(membershiptest.Sketch("up up"), message("r2 v2", auto))
	require.ErrorContains(t, err, "names 2 twice")
}

// With raft 3.6 no message has a pointer for get to read.
func TestGetReadsBothForms(t *testing.T) {
	seven := 7
	assert.Equal(t, []int{7, 7, 0}, []int{get[int](seven), get[int](&seven), get[int]((*int)(nil))})
}
