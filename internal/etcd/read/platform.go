package read

import "github.com/raftguard/raftguard/internal/etcd/advice"

// notePlatform looks for a sign of what runs etcd.
func (s *scanner) notePlatform(text string) { s.facts.AddPlatform(advice.Recognise(text)) }
