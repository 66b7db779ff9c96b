module github.com/raftguard/raftguard

go 1.23

require (
	github.com/spf13/pflag v1.0.5
	github.com/stretchr/testify v1.11.1
	go.etcd.io/raft/v3 v3.6.0
	golang.org/x/text v0.14.0
	google.golang.org/protobuf v1.33.0
	pgregory.net/rapid v1.3.0
)

require (
	github.com/davecgh/go-spew v1.1.1 // indirect
	github.com/gogo/protobuf v1.3.2 // indirect
	github.com/golang/protobuf v1.5.4 // indirect
	github.com/pmezard/go-difflib v1.0.0 // indirect
	gopkg.in/yaml.v3 v3.0.1 // indirect
)
