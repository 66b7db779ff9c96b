package membership

import "strconv"

// Kind tells changes apart. The zero Kind is that of the zero [Change].
type Kind uint8

// Each kind is named after the function that makes it.
const (
	KindAddVoter Kind = iota + 1
	KindAddLearner
	KindPromote
	KindDemote
	KindRemove
	KindJoint
	KindEnterJoint
	KindLeaveJoint
	KindTransferLeader
	KindStop
	KindUpdate
)

// traits are what the rest of the package needs to know of a kind. Nothing
// depends on the order of the constants.
type traits struct {
	name string
	// verb begins a sentence about the change, as in "promoting b (2)". It is
	// empty for a kind that is described by its parts.
	verb string

	addsMember     bool
	canBeJointPart bool
	altersMembers  bool // it changes who is a member, or who votes
	needsSimple    bool // raft does not take it while the configuration is joint
}

// kinds has a row for every valid kind.
var kinds = [...]traits{
	KindAddVoter:       {name: "add-voter", verb: "adding the voter", addsMember: true, canBeJointPart: true, altersMembers: true, needsSimple: true},
	KindAddLearner:     {name: "add-learner", verb: "adding the learner", addsMember: true, canBeJointPart: true, altersMembers: true, needsSimple: true},
	KindPromote:        {name: "promote", verb: "promoting", canBeJointPart: true, altersMembers: true, needsSimple: true},
	KindDemote:         {name: "demote", verb: "demoting", canBeJointPart: true, altersMembers: true, needsSimple: true},
	KindRemove:         {name: "remove", verb: "removing", canBeJointPart: true, altersMembers: true, needsSimple: true},
	KindJoint:          {name: "joint", altersMembers: true, needsSimple: true},
	KindEnterJoint:     {name: "enter-joint", altersMembers: true, needsSimple: true},
	KindLeaveJoint:     {name: "leave-joint", altersMembers: true},
	KindTransferLeader: {name: "transfer-leader", verb: "moving leadership to"},
	KindStop:           {name: "stop", verb: "stopping"},
	KindUpdate:         {name: "update", verb: "changing the peer URLs of", needsSimple: true},
}

// traits returns the kind's row. A kind that has none has no trait.
func (k Kind) traits() *traits {
	if int(k) >= len(kinds) {
		return &kinds[0]
	}
	return &kinds[k]
}

// kindNamed is the reverse of [Kind.String]. The empty name is the zero Kind's.
func kindNamed(name string) (Kind, bool) {
	for kind := range kinds {
		if kinds[kind].name == name {
			return Kind(kind), true
		}
	}
	return 0, false
}

// String returns the kind's name, such as "add-voter".
func (k Kind) String() string {
	switch {
	case k == 0:
		return "invalid"
	case k.traits().name == "":
		return "invalid(" + strconv.Itoa(int(k)) + ")"
	}
	return k.traits().name
}
