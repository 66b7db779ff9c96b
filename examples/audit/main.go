// Audit puts the promotion rule of etcd 3.4.3 beside raftguard's, on every cluster
// of up to seven members. That release could not grow from one voter through a
// learner, and the audit finds this as its smallest over-strict case.
package main

import (
	"fmt"

	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/membershiptest"
)

// mayPromote wants the started voters to be a majority of the voters afterwards.
// Its two mistakes: the learner adds to the size but not to the started, and a
// member that started once counts even if it is dead.
func mayPromote(c membership.Cluster, _ membership.ID) bool {
	counts := c.Counts()
	return 2*counts.StartedVoters > counts.Voters+1
}

func main() {
	report := membershiptest.Audit(membership.KindPromote, 7, mayPromote)
	fmt.Println(report)
}
