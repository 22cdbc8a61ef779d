package cli

import (
	"context"

	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
)

// hub returns a reader if the server is a Karmada control plane, and otherwise nil.
func (q *question) hub(ctx context.Context) *live.Reader {
	if reader, err := q.connect(); err == nil && reader.IsHub(ctx) {
		return reader
	}
	return nil
}

// readFleet reads a hub, and begins to read its members.
func (q *question) readFleet(ctx context.Context, reader *live.Reader, namespace string) (*copied, *live.Fleet, error) {
	c, err := q.configure(ctx, reader)
	if err != nil {
		return nil, nil, err
	}
	var forMembers *configfile.Config
	if q.configFile != "" {
		forMembers = c.config
	}
	members, err := reader.ReadFleet(ctx, namespace, forMembers)
	return c, members, err
}

// copyHub reads what it takes to divide the workloads of some namespaces as the hub does.
func (q *question) copyHub(ctx context.Context, reader *live.Reader, namespaces ...string) (*copied, fleet.Hub, error) {
	c, err := q.configure(ctx, reader)
	if err != nil {
		return nil, fleet.Hub{}, err
	}
	hub, err := reader.ReadHub(ctx, live.HubScope{Namespaces: namespaces, Decides: true})
	return c, hub, err
}
