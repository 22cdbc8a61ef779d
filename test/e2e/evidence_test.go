package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

const (
	arch   = v1.LabelArchStable
	byArch = "spreadConstraints: {topologyKey: kubernetes.io/arch}"
)

var (
	onARM = spec("nodeSelector: {kubernetes.io/arch: arm64}")
	// lying is an index whose arm64 entry holds an amd64 binary.
	lying = images.IndexOf(images.Single("linux/amd64").As("linux/amd64"), images.Single("linux/arm64").Holding("amd64").As("linux/arm64"))
)

// cloud is two amd64 and two arm64 nodes, and a registry whose private images they can pull and Berth cannot.
type cloud struct {
	*env
	images *images.Registry
}

func setupCloud(t *testing.T, nodeAnnotations ...string) cloud {
	var nodes []*v1.Node
	for _, name := range []string{"amd64-1", "amd64-2", "arm64-1", "arm64-2"} {
		node := testbed.Node(name, "linux/"+name[:5])
		for _, key := range nodeAnnotations {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, "true")
		}
		nodes = append(nodes, node)
	}
	e := setup(t, nodes...)
	return cloud{e, e.registry(images.Bearer)}
}

func (c cloud) push(name string, content images.Content) string {
	image, _ := c.images.Push(name, content)
	return image
}

// deleted counts the pods of an app that Berth has deleted.
func (e *env) deleted(app string) int {
	return len(slices.DeleteFunc(e.calls(), func(c testbed.Call) bool {
		return c.Verb != "delete" || c.Resource != "pods" || c.Namespace != e.ns || c.Status != 200 || !strings.HasPrefix(c.Name, app)
	}))
}

func (e *env) expectDeleted(app string, want int) {
	e.Helper()
	e.until(func() error {
		if got := e.deleted(app); got != want {
			return fmt.Errorf("Berth has deleted %d pods of %s, want %d", got, app, want)
		}
		return nil
	})
}

// expectStored waits for an ImageEvidence that reads like "fails linux/arm64 NoMatchingManifest, runs linux/amd64".
func (e *env) expectStored(image, want string) *v1alpha1.ImageEvidence {
	e.Helper()
	var found *v1alpha1.ImageEvidence
	e.until(func() error {
		list, parts := &v1alpha1.ImageEvidenceList{}, []string(nil)
		e.must(e.Objects.List(e.ctx, list, client.InNamespace(e.ns)))
		if i := slices.IndexFunc(list.Items, func(r v1alpha1.ImageEvidence) bool { return r.Image == image }); i >= 0 {
			found = &list.Items[i]
			for _, f := range found.Failures {
				parts = append(parts, fmt.Sprint("fails ", f.Platform, " ", f.Reason))
			}
			for _, run := range found.Runs {
				parts = append(parts, "runs "+run.Platform)
			}
		}
		if slices.Sort(parts); strings.Join(parts, ", ") != want {
			return fmt.Errorf("the evidence is %q, want %q", parts, want)
		}
		return nil
	})
	return found
}

func (e *env) expectSaid(reason string, texts ...string) {
	e.Helper()
	e.until(func() error { return contains(strings.Join(e.events(reason), "\n"), texts...) })
}

func TestAPrivateImageGoesToAMD64First(t *testing.T) {
	c := setupCloud(t)
	c.start()
	// All other scores are against the amd64 nodes.
	c.apply(deployment("ballast", 2, amd64Only, requesting("3")))
	c.expect("ballast", arch, "amd64:2")
	image := c.push("private/api:1", images.Index("linux/amd64"))
	c.apply(deployment("api", 8, image, requesting("100m")))
	c.expect("api", host, "amd64-1:4 amd64-2:4")
	c.expectStored(image, "runs linux/amd64")
	c.expectDeleted("api", 0)
}

func TestAPrivateImageForARM64EndsThere(t *testing.T) {
	for name, tc := range map[string]struct {
		content images.Content
		reason  v1alpha1.ImageFailureReason
	}{
		"an index":          {images.Index("linux/arm64"), v1alpha1.NoMatchingManifest},
		"a single manifest": {images.Single("linux/arm64"), v1alpha1.ExecFormatError},
	} {
		t.Run(name, func(t *testing.T) {
			c := setupCloud(t)
			c.start()
			web, db := c.push("private/web:1", tc.content), c.push("private/db:1", tc.content)
			ordered := statefulSet("db", 3, db)
			ordered.Spec.PodManagementPolicy = ""
			c.apply(deployment("web", 8, web), ordered)
			c.expect("web", arch, "arm64:8")
			c.expect("db", arch, "arm64:3")
			c.expectDeleted("db", 1)
			c.expectSaid("WrongPlatformDeleted", web, "fails on linux/amd64")
			c.until(func() error {
				return contains(c.kubectl("", "get", "podmoves").stdout, "linux/amd64", "WrongPlatform", "Succeeded")
			})
			c.expectStored(web, fmt.Sprint("fails linux/amd64 ", tc.reason, ", runs linux/arm64"))
			c.expectStored(db, fmt.Sprint("fails linux/amd64 ", tc.reason, ", runs linux/arm64"))

			// A new leader, with no pod left to learn from, sends the image and the workload's next one straight there.
			c.must(c.Objects.Delete(c.ctx, ordered))
			c.expect("db", arch, "")
			c.berth.Kill()
			c.start()
			c.apply(deployment("later", 4, db), statefulSet("db", 3, c.push("private/db:2", tc.content)))
			c.expect("later", arch, "arm64:4")
			c.expect("db", arch, "arm64:3")
			c.expectDeleted("later", 0)
			c.expectDeleted("db", 1)
		})
	}
}

func TestAJobRecoversWithinItsBackoffLimit(t *testing.T) {
	c := setupCloud(t)
	c.start()
	limited := func(name string, limit int32, content images.Content) *batchv1.Job {
		j := job(name, 8, c.push("private/"+name+":1", content))
		j.Spec.BackoffLimit = &limit
		return j
	}
	jobs := []*batchv1.Job{limited("pull", 1, images.Index("linux/arm64")), limited("exec", 1, images.Single("linux/arm64")), limited("once", 0, images.Index("linux/arm64"))}
	c.apply(jobs[0], jobs[1], jobs[2])
	c.expect("pull", arch, "arm64:8")
	c.until(func() error {
		return contains(format(c.placement("exec", arch))+c.reasons("exec"), "arm64:8")
	})
	c.expect("once", arch, "Failing:1 arm64:7")
	c.expectSaid("WrongPlatform", "past backoffLimit")
	for _, j := range jobs {
		c.until(func() error { // A Job counts a failure some time after it has replaced the pod.
			if c.must(c.Objects.Get(c.ctx, client.ObjectKeyFromObject(j), j)); len(j.Status.Conditions) > 0 || j.Status.Failed != *j.Spec.BackoffLimit {
				return fmt.Errorf("%s: %+v", j.Name, j.Status)
			}
			return nil
		})
	}
}

func TestASplitTriesAPlatformWithOnePod(t *testing.T) {
	c := setupCloud(t)
	c.start()
	only, both := c.push("private/only:1", images.Index("linux/amd64")), c.push("private/both:1", images.Index("linux/amd64", "linux/arm64"))
	c.applyPolicy(policy("only", "amd64=50,arm64=50", byArch, noSettle), policy("both", "amd64=50,arm64=50", byArch, noSettle))
	c.expectExit(c.run(c.manifest(deployment("only", 8, only)), "berth", "plan", "-n", c.ns, "-f", "-"), 0, "planned on linux/amd64 and linux/arm64, where its images are not known to run")
	slow := annotated(kubelet.AnnotationStartAfter, "1s")
	c.apply(deployment("only", 8, only, slow), deployment("both", 8, both, slow))
	c.expect("only", arch, "amd64:8")
	c.expect("both", arch, "amd64:4 arm64:4")
	c.expectCondition("only", v1alpha1.ConditionBalanced, v1alpha1.ReasonNoRoom, only, "linux/arm64", "found no manifest")
	c.expectCondition("both", v1alpha1.ConditionBalanced, v1alpha1.ReasonOnTarget)
	c.expectDeleted("only", 1)
	c.expectDeleted("both", 0)
	c.expectEvictions(0)
	c.expectSaid("AwaitingTrial", "run on linux/arm64")

	c.expectStored(only, "fails linux/arm64 NoMatchingManifest, runs linux/amd64")
	witness := "on node arm64-"
	c.expectExit(c.cli("status", "-n", c.ns), 0, only, witness)
	c.expectExit(c.cli("explain", "-n", c.ns, "deployment/only"), 0, "fails on linux/arm64", "runs on linux/amd64", "kubectl delete imageevidence only-1-")
	c.expectExit(c.cli("audit", "-n", c.ns, "--platform", "linux/arm64"), 0, "fails on linux/arm64", witness, "IMAGE THAT LACKS")
	c.expectExit(c.run(c.manifest(pod("new", only, onARM)), "berth", "plan", "-n", c.ns, "-f", "-"), 1, "has failed", witness)
}

func TestAnEditTriesAPlatformBySurging(t *testing.T) {
	c := setupCloud(t)
	c.start()
	only, both := c.push("private/only:1", images.Index("linux/amd64")), c.push("private/both:1", images.Index("linux/amd64", "linux/arm64"))
	c.applyPolicy(policy("only", "amd64=100,arm64=0", byArch), policy("both", "amd64=100,arm64=0", byArch))
	c.apply(deployment("only", 4, only), deployment("both", 4, both))
	c.expect("only", arch, "amd64:4")
	c.expect("both", arch, "amd64:4")
	measured, err := c.Measure(c.ctx, c.ns, "app=only", 0)
	c.must(err)
	c.applyPolicy(policy("only", "amd64=50,arm64=50", byArch), policy("both", "amd64=50,arm64=50", byArch))
	c.expect("both", arch, "amd64:2 arm64:2")
	c.expectCondition("only", v1alpha1.ConditionBalanced, v1alpha1.ReasonNoRoom, only, "has failed")
	c.expect("only", arch, "amd64:4")
	if extremes, err := measured(); err != nil || extremes.FewestAvailable != 4 {
		t.Errorf("%+v, %v", extremes, err)
	}
}

func TestAnIndexThatLies(t *testing.T) {
	for reason, annotations := range map[v1alpha1.ImageFailureReason][]string{v1alpha1.ExecFormatError: nil, v1alpha1.ExitsAtOnce: {kubelet.AnnotationNoLogs}} {
		t.Run(string(reason), func(t *testing.T) {
			c := setupCloud(t, annotations...)
			c.start()
			image := c.push("web:1", lying)
			c.apply(deployment("web", 8, image))
			c.expect("web", arch, "amd64:8")
			c.expectStored(image, fmt.Sprint("fails linux/arm64 ", reason, ", runs linux/amd64"))
			c.apply(pod("refused", image, onARM))
			c.expectPending("refused", "2 node(s) are linux/arm64, where image")

			c.push("web:1", images.Index("linux/amd64", "linux/arm64"))
			c.apply(deployment("mended", 2, image, onARM, pulled(v1.PullAlways)))
			c.expect("mended", arch, "arm64:2")
		})
	}
}

func TestAMislabelledManifestIsTriedElsewhere(t *testing.T) {
	c := setupCloud(t)
	c.start()
	c.apply(deployment("web", 3, c.push("web:1", images.Single("linux/amd64").Holding("arm64"))))
	c.expect("web", arch, "arm64:3")
}

func TestWhatTeachesNothingIsLeftAlone(t *testing.T) {
	for name, annotations := range map[string][]string{"with logs": nil, "without": {kubelet.AnnotationNoLogs}} {
		t.Run(name, func(t *testing.T) {
			c := setupCloud(t, annotations...)
			c.start()
			image, both := c.push("private/app:1", images.Index("linux/amd64", "linux/arm64")), c.push("app:1", images.Index("linux/amd64", "linux/arm64"))
			exits := annotated(kubelet.AnnotationFault, kubelet.FaultExit)
			c.apply(deployment("crash", 4, image, exits), deployment("public", 4, both, exits), deployment("denied", 4, image, annotated(kubelet.AnnotationFault, kubelet.FaultPull)),
				pod("bare", c.push("private/bare:1", images.Index("linux/arm64"))),
				deployment("pinned", 1, c.push("private/pinned:1", images.Index("linux/arm64")), spec("nodeName: amd64-1")),
				deployment("other", 1, c.push("private/other:1", images.Index("linux/arm64")), spec("nodeName: amd64-1"), stock))
			for app, want := range map[string]string{"crash": "Failing:4", "public": "Failing:4", "denied": "Failing:4", "other": "Failing:1"} {
				c.expect(app, arch, want)
			}
			c.expectSaid("WrongPlatform", "no controller would make it again", "its template sets nodeName")
			if annotations != nil {
				c.expectSaid("PlatformInDoubt", "cannot read its log")
			}
			// This one comes after them, and goes through both platforms.
			c.apply(deployment("nowhere", 1, c.push("private/nowhere:1", images.Index("linux/s390x"))))
			c.expectSaid("WrongPlatform", "no other platform is left")
			c.expectDeleted("", 1)
			c.expectStored(image, "")
			c.expectStored(both, "")
		})
	}
}

func TestAPauseStopsDeletions(t *testing.T) {
	c := setupCloud(t)
	c.start()
	c.expectExit(c.cli("pause"), 0)
	t.Cleanup(func() { c.cli("resume") })
	c.until(func() error { return contains(fmt.Sprint(c.metric("berth_paused")), "1") })
	c.apply(deployment("web", 1, c.push("private/web:1", images.Index("linux/arm64"))))
	c.expectSaid("WrongPlatform", "Berth is paused")
	c.expectDeleted("web", 0)
	c.expectExit(c.cli("resume"), 0)
	c.expect("web", arch, "arm64:1")
	c.expectMetric(1, "berth_image_deleted_pods_total", "NoMatchingManifest")
}

func TestEvidenceStaysInItsNamespaceAndGivesWay(t *testing.T) {
	c := setupCloud(t)
	c.start()
	image := c.push("private/web:1", images.Index("linux/amd64"))
	c.apply(deployment("web", 1, image), pod("first", image, onARM))
	c.expectStored(image, "fails linux/arm64 NoMatchingManifest, runs linux/amd64")
	c.must(c.Objects.Delete(c.ctx, &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: c.ns, Name: "first"}}))
	c.apply(pod("second", image, onARM))
	c.expectPending("second", "pod first on node arm64-")
	other := c.in(c.namespace())
	other.apply(pod("foreign", image, onARM))
	other.expect("foreign", arch, "Failing:1")

	// A node that pulls another digest shows that the tag has moved.
	c.push("private/web:1", images.Index("linux/amd64", "linux/arm64"))
	c.apply(pod("third", image))
	c.expect("second", arch, "arm64:1")
	c.expectStored(image, "runs linux/amd64, runs linux/arm64")

	// So does whoever deletes the record.
	other.must(c.Objects.Delete(c.ctx, &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: other.ns, Name: "foreign"}}))
	other.expect("foreign", arch, "")
	other.apply(pod("again", image, onARM))
	other.expectPending("again", "has failed")
	other.remove(other.expectStored(image, "fails linux/arm64 NoMatchingManifest"))
	other.expect("again", arch, "arm64:1")
}

func TestTheWebhookConstrainsByEvidence(t *testing.T) {
	c := setupCloud(t)
	c.start().startWebhook()
	e := c.in(c.namespace(apis.LabelConstrain))
	image := c.push("private/agent:1", images.Index("linux/amd64"))
	e.apply(pod("fails", image, stock, spec("nodeName: arm64-1")), pod("runs", image, stock, spec("nodeName: amd64-1")))
	e.expectStored(image, "fails linux/arm64 NoMatchingManifest, runs linux/amd64")
	e.until(func() error {
		return contains(e.kubectl(e.manifest(pod("stock", image, stock)), "create", "-f", "-", "--dry-run=server", "-o", "jsonpath={.spec.affinity}").String(),
			`"values":["amd64"]`, "fails on linux/arm64")
	})
	e.apply(daemonSet("later", image))
	e.expect("later", arch, "amd64:2")
	e.expectDeleted("", 0)
}
