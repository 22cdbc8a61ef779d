// Package dashboard draws the answers of status, savings and explain as a web page. It judges nothing itself.
package dashboard

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/internal/command/explain"
	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/command/savings"
	"github.com/berth-scheduler/berth/pkg/internal/command/status"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

// Source is a cluster that is being followed, such as a live.Cache, or a live.Fleet.
type Source interface {
	Copy() live.Copy
	Version() uint64
	Lost() (since time.Time, err error)
}

// Dashboard says what to show.
type Dashboard struct {
	Source Source
	Config *configfile.Config
	// Registry must have a Background.
	Registry registry.Options
	// Namespace is the one to show, or empty for all.
	Namespace, BerthNamespace string
	// Prices may be nil. PricesName is the name of their file.
	Prices     *price.List
	PricesName string
	// NamedItsNode is for explain.
	NamedItsNode func(context.Context, *v1.Pod) bool

	// lookUps is by member, since each has pull secrets of its own.
	lookUps map[string]*registry.Background
}

// report is the answers for one copy of the cluster. They do not change, but its method workload is not safe for concurrent use.
type report struct {
	*Dashboard
	Status  status.Result
	Savings *savings.Result
	Berth   live.Installation
	Nodes   nodeMap
	// Moves holds all that are stored, where Status has those of a day.
	Moves []status.Move
	Notes []string
	// PendingImages counts those that no registry has answered for yet.
	PendingImages int
	// Members and hub are for a fleet, which has no Nodes and no sim of its own.
	Members []member
	hub     *fleet.View

	// These serve the pages of workloads, until close is called. pods and explainer are made for the first of them.
	cluster   *simulate.Cluster
	sim       *simulate.Simulator
	pods      map[workloadName][]*v1.Pod
	explainer *explain.Explainer
	close     context.CancelFunc
}

func (d *Dashboard) report(lasting context.Context) (_ *report, err error) {
	copied := d.Source.Copy()
	ctx, cancel := context.WithCancel(lasting)
	r := &report{Dashboard: d, cluster: copied.Cluster, Berth: copied.Installation, close: cancel}
	if copied.Hub != nil {
		err = r.answerForFleet(lasting, ctx, copied)
	} else {
		err = r.answer(ctx, false)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	r.Notes = slices.Concat(copied.Notes, r.Status.Notes, r.Savings.Notes)
	r.PendingImages, _ = d.progress()
	return r, nil
}

// answer fills in the report on one cluster.
func (r *report) answer(ctx context.Context, rulesHidden bool) (err error) {
	if r.sim, err = r.open(ctx, r.cluster); err != nil {
		return err
	}
	// Status sums all that it is given, while the others need every namespace's pods to know the nodes' room.
	own, ownSim := r.cluster, r.sim
	if r.Namespace != "" {
		own = only(r.cluster, r.Namespace)
		if ownSim, err = r.open(ctx, own); err != nil {
			return err
		}
	}
	r.Status, r.Moves = status.Run(ctx, ownSim, own, r.Berth), status.MovesSince(own.History, time.Time{})
	r.Nodes = mapNodes(r.sim.Nodes())
	r.Savings, err = savings.Run(ctx, r.sim, r.cluster, savings.Options{Namespace: r.Namespace, Prices: r.Prices, RulesHidden: rulesHidden})
	return err
}

// progress counts the images that no registry has answered for yet, and the look-ups that have ended.
func (d *Dashboard) progress() (pending, ended int) {
	pending, ended = d.Registry.Background.Progress()
	for _, member := range d.lookUps {
		p, e := member.Progress()
		pending, ended = pending+p, ended+e
	}
	return pending, ended
}

func (d *Dashboard) open(ctx context.Context, cluster *simulate.Cluster) (*simulate.Simulator, error) {
	sim, err := simulate.Open(ctx, cluster, d.Config, d.Registry)
	if err == nil {
		sim.BerthNamespace = d.BerthNamespace
	}
	return sim, err
}

// only returns a cluster without the objects of other namespaces.
func only(cluster *simulate.Cluster, namespace string) *simulate.Cluster {
	objects, own := cluster.Objects(), &simulate.Cluster{}
	for _, move := range cluster.History {
		objects = append(objects, move)
	}
	for _, obj := range objects {
		if object, ok := obj.(metav1.Object); ok && cmp.Or(object.GetNamespace(), namespace) == namespace {
			own.Add(obj)
		}
	}
	return own
}
