package etcdlive

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzReplies(f *testing.F) {
	f.Add([]byte("\x0a\x04\x08\x09\x10\x01\x12\x06\x08\x01\x12\x02m1"))
	f.Add([]byte("etcd_server_id{server_id=\"a1\"} 1\netcd_server_proposals_applied_total 1.2e+06\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var list memberList
		for _, m := range []message{&list, &status{}, &loginReply{}} {
			if err := m.decodeProtobuf(data); err != nil {
				assert.True(t, isAny(err, errNotEtcd, errTooLarge), err)
			}
		}
		assert.LessOrEqual(t, len(list.Members), maxFields)
		if m := readMetrics(bytes.NewReader(data)); m != nil {
			assert.NotZero(t, m.id)
			assert.Less(t, m.applied, uint64(1<<53))
		}
	})
}
