package harness

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"
)

// EnableAuth adds the user root and turns authentication on. From then on the
// cluster's own clients get in only by a certificate with that common name.
func (c *Cluster) EnableAuth(password string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	admin := c.Client(c.Members[0])
	_, err := admin.UserAdd(ctx, "root", password)
	require.NoError(c.t, err)
	_, err = admin.RoleAdd(ctx, "root")
	require.NoError(c.t, err)
	_, err = admin.UserGrantRole(ctx, "root", "root")
	require.NoError(c.t, err)
	_, err = admin.AuthEnable(ctx)
	require.NoError(c.t, err)
}
