package render

import "github.com/raftguard/raftguard/etcdview"

// Inspection is the result of "raftguard inspect", which is JSON either way.
type Inspection struct{ etcdview.DataDir }

// Print writes the report.
func (i Inspection) Print(t Text) { _ = JSON(t.W, i) }
