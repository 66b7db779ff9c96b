module github.com/raftguard/raftguard

go 1.23

require (
	github.com/stretchr/testify v1.11.1
	go.etcd.io/raft/v3 v3.6.0
	pgregory.net/rapid v1.3.0
)

require (
	github.com/davecgh/go-spew v1.1.1 // indirect
	github.com/pmezard/go-difflib v1.0.0 // indirect
	gopkg.in/yaml.v3 v3.0.1 // indirect
)
