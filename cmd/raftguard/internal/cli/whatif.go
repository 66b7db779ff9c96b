package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/raftguard/raftguard/internal/catchup"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/quorum"
)

// whatIf applies --up, --down, --zone and --assume-up.
func (o *options) whatIf(c membership.Cluster, historic bool) (membership.Cluster, error) {
	liveness, err := o.statedLiveness(c)
	zones, zoneErr := o.statedZones(c)
	if err != nil || zoneErr != nil {
		return c, errors.Join(err, zoneErr)
	}
	c, err = c.Edit(func(s *membership.State) {
		for id, l := range liveness {
			s.Member(id).Liveness = l
			// It is the user's word now, not the observer's.
			s.Member(id).Unconfirmed = false
			s.Member(id).Stuck = false
		}
		for id, zone := range zones {
			s.Member(id).Zone = zone
		}
		catchup.Bounds{}.Derive(s)
	})
	if o.assumeUp {
		c = c.AssumeUp()
	}
	// Whoever is taken as up, a log's members may have changed since it was written.
	judges := o.command == "check" || o.command == "plan"
	if historic && judges && c.Quorum().Status() == quorum.Held {
		return c.Edit(func(s *membership.State) { s.Incomplete = true })
	}
	return c, err
}

func (o *options) statedLiveness(c membership.Cluster) (map[membership.ID]membership.Liveness, error) {
	stated := map[membership.ID]membership.Liveness{}
	for _, word := range o.up {
		id, err := existing(c, "up", word)
		if err != nil {
			return nil, err
		}
		stated[id] = membership.Up
	}
	for _, word := range o.down {
		id, err := existing(c, "down", word)
		if err != nil {
			return nil, err
		}
		if stated[id] == membership.Up {
			return nil, fmt.Errorf("%s is given as both --up and --down", c.Describe(id))
		}
		stated[id] = membership.Down
	}
	return stated, nil
}

// statedZones returns the zones of members. A newcomer's is read where it is added.
func (o *options) statedZones(c membership.Cluster) (map[membership.ID]string, error) {
	stated := map[membership.ID]string{}
	for _, pair := range o.zones {
		word, zone, _ := strings.Cut(pair, "=")
		if zone == "" {
			return nil, usage("--zone takes MEMBER=ZONE")
		}
		// In a plan, a member with a newcomer's name may be that newcomer, added already.
		listed := slices.ContainsFunc(c.Members(), func(m membership.Member) bool { return m.Name == word })
		if o.adds(word) && (!listed || o.command == "check") {
			continue
		}
		id, err := existing(c, "zone", word)
		if err != nil {
			return nil, err
		}
		stated[id] = zone
	}
	return stated, nil
}

// adds reports whether the command line adds a member of that name.
func (o *options) adds(name string) bool {
	args := slices.Clone(o.add)
	for _, r := range o.change {
		if r.adds() {
			args = append(args, r.args...)
		}
	}
	return slices.ContainsFunc(args, func(arg string) bool { return arg == name || strings.HasPrefix(arg, name+"=") })
}
