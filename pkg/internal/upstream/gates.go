package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1alpha3 "k8s.io/api/scheduling/v1alpha3"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/component-base/featuregate"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/kubernetes/pkg/features"
)

const (
	gatesMetric = "kubernetes_feature_enabled"

	allAlpha featuregate.Feature = "AllAlpha"
	allBeta  featuregate.Feature = "AllBeta"
)

// ownGates say how a process runs, and are not taken from the API server. Every other gate is, so that
// there is no list of the scheduler's to keep up to date.
var ownGates = sets.New(
	allAlpha, allBeta, // The server lists each gate that these have set.
	logsapi.ContextualLogging, logsapi.LoggingAlphaOptions, logsapi.LoggingBetaOptions,
	// With it Berth would stand for the stock scheduler's lease, whose name upstream has fixed.
	features.CoordinatedLeaderElection,
)

// watchedUnder gives what a gate makes the scheduler watch. It would wait for ever for a server that has the gate
// on but the API off, or at another version.
var watchedUnder = map[featuregate.Feature]schema.GroupVersionResource{
	features.GenericWorkload:     schedulingv1beta1.SchemeGroupVersion.WithResource("podgroups"),
	features.CompositePodGroup:   schedulingv1alpha3.SchemeGroupVersion.WithResource("compositepodgroups"),
	features.DRADeviceTaintRules: resourcev1.SchemeGroupVersion.WithResource("devicetaintrules"),
}

// gateSettings says whether each of some feature gates is on.
type gateSettings map[featuregate.Feature]bool

// String returns the settings as --feature-gates takes them.
func (s gateSettings) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		pairs = append(pairs, fmt.Sprintf("%s=%t", name, s[name]))
	}
	return strings.Join(pairs, ",")
}

// serverGates is an API server's feature gates.
type serverGates struct {
	settings gateSettings
	// unserved holds those that are on, and whose resource in watchedUnder the server does not have.
	unserved sets.Set[featuregate.Feature]
}

// readGates asks a server for its gates, which it lists among its metrics and nowhere else.
func readGates(ctx context.Context, client *discovery.DiscoveryClient) (*serverGates, error) {
	page, err := client.RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer page.Close()
	server := &serverGates{unserved: sets.New[featuregate.Feature]()}
	if server.settings, err = parseGates(page); err != nil {
		return nil, fmt.Errorf("reading /metrics: %w", err)
	}
	for name, watched := range watchedUnder {
		if !server.settings[name] {
			continue
		}
		served, err := client.ServerResourcesForGroupVersionWithContext(ctx, watched.GroupVersion().String())
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if err != nil || !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == watched.Resource }) {
			server.unserved.Insert(name)
		}
	}
	return server, nil
}

var errNoGates = errors.New("it has no " + gatesMetric)

func parseGates(page io.Reader) (gateSettings, error) {
	// A large cluster's page has many megabytes of other metrics.
	var samples bytes.Buffer
	lines := bufio.NewScanner(page)
	for lines.Scan() {
		if bytes.HasPrefix(lines.Bytes(), []byte(gatesMetric+"{")) {
			fmt.Fprintln(&samples, lines.Text())
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&samples)
	if err := errors.Join(lines.Err(), err); err != nil {
		return nil, err
	}
	settings := gateSettings{}
	for _, sample := range families[gatesMetric].GetMetric() {
		for _, label := range sample.GetLabel() {
			if label.GetName() == "name" {
				settings[featuregate.Feature(label.GetValue())] = sample.GetUntyped().GetValue() != 0
			}
		}
	}
	if len(settings) == 0 {
		return nil, errNoGates
	}
	return settings, nil
}

// applyTo gives a process the server's gates, except those that its flags have set. It returns the ones that it
// changed, and a warning for each way in which the two still disagree.
func (s *serverGates) applyTo(gates featuregate.MutableVersionedFeatureGate) (changed gateSettings, warnings []string, err error) {
	changed, warnings = s.changesTo(gates)
	raw := map[string]bool{}
	for name, on := range changed {
		raw[string(name)] = on
	}
	return changed, warnings, gates.SetFromMap(raw)
}

// changesTo returns what applyTo would, and changes nothing.
func (s *serverGates) changesTo(gates featuregate.MutableVersionedFeatureGate) (changed gateSettings, warnings []string) {
	known := gates.GetAll() // At the emulated version.
	wanted, fixed := gateSettings{}, sets.New[featuregate.Feature]()
	for name, spec := range known {
		wanted[name] = gates.Enabled(name)
		if spec.LockToDefault || ownGates.Has(name) || isSetByFlag(gates, name, spec) {
			fixed.Insert(name)
		} else if on, listed := s.settings[name]; listed {
			wanted[name] = on && !s.unserved.Has(name)
		}
	}
	meetDependencies(wanted, fixed, gates.Dependencies())

	changed, disputed := gateSettings{}, gateSettings{}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		on := wanted[name]
		if on != gates.Enabled(name) {
			changed[name] = on
		}
		switch theirs, listed := s.settings[name]; {
		case !listed || on == theirs || ownGates.Has(name):
		case s.unserved.Has(name):
			watched := watchedUnder[name]
			warnings = append(warnings, fmt.Sprintf("the feature gate %s stays off, because the API server does not serve %s at %s", name, watched.Resource, watched.GroupVersion()))
		default:
			disputed[name] = on
		}
	}
	if len(disputed) > 0 {
		warnings = append(warnings, "these feature gates are not as on the API server: "+disputed.String())
	}
	return changed, warnings
}

func isSetByFlag(gates featuregate.MutableVersionedFeatureGate, name featuregate.Feature, spec featuregate.FeatureSpec) bool {
	return gates.ExplicitlySet(name) ||
		(spec.PreRelease == featuregate.Alpha && gates.ExplicitlySet(allAlpha)) ||
		(spec.PreRelease == featuregate.Beta && gates.ExplicitlySet(allBeta))
}

// meetDependencies leaves no gate on that needs one that is off, which upstream would refuse. A fixed gate keeps
// what it needs on, and any other goes off. The fixed gates must agree among themselves.
func meetDependencies(wanted gateSettings, fixed sets.Set[featuregate.Feature], needs map[featuregate.Feature][]featuregate.Feature) {
	var keepOn func(featuregate.Feature)
	keepOn = func(name featuregate.Feature) {
		wanted[name] = true
		for _, needed := range needs[name] {
			keepOn(needed)
		}
	}
	for name := range fixed {
		if wanted[name] {
			keepOn(name)
		}
	}
	var lacksAny func(featuregate.Feature) bool
	lacksAny = func(name featuregate.Feature) bool {
		return !wanted[name] || slices.ContainsFunc(needs[name], lacksAny)
	}
	for name := range wanted {
		wanted[name] = !lacksAny(name)
	}
}
