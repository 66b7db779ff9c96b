module github.com/raftguard/raftguard/examples/raftgroup

go 1.23

replace github.com/raftguard/raftguard => ../../

require (
	github.com/raftguard/raftguard v0.0.0
	go.etcd.io/raft/v3 v3.6.0
)

require (
	github.com/gogo/protobuf v1.3.2 // indirect
	github.com/golang/protobuf v1.5.4 // indirect
	google.golang.org/protobuf v1.33.0 // indirect
)
