package registry

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/test/cloud/mock"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

const (
	private = "/private/app:1"
	public  = "/public/app:1"
	refused = string(Unauthorized)
)

var cloudHosts = []string{mock.ECR, mock.ArtifactRegistry, mock.ACR}

// cloudRig returns a client whose every connection, and that of each cloud's library, leads to the mock.
func cloudRig(t *testing.T, c *mock.Cloud, args config.ImagePlatformArgs) *rig {
	t.Helper()
	args.LookupTimeout.Duration = time.Minute
	r := &rig{t: t, time: clocktesting.NewFakeClock(time.Now())}
	var err error
	r.Client, err = New(&args, Options{
		Clock: r.time, Secrets: r.secret, identityClient: &http.Client{Transport: &http.Transport{DialContext: c.Dial}},
		dial: func(ctx context.Context, network, address string, _ func(netip.Addr) error) (net.Conn, error) {
			return c.Dial(ctx, network, address)
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// podIdentities gives the process each cloud's workload identity.
func podIdentities(t *testing.T) *mock.Cloud {
	c := mock.Start(t)
	c.NodeIdentities()
	c.IRSA()
	c.AzureWorkloadIdentity()
	return c
}

func toIdentity(r mock.Request) bool { return !r.ToRegistry() }

func TestCloudIdentities(t *testing.T) {
	if !mock.Isolate(t) {
		return
	}
	for name, test := range map[string]struct {
		grant func(*mock.Cloud)
		hosts []string
	}{
		"IRSA":                  {(*mock.Cloud).IRSA, []string{mock.ECR, mock.ECRDualStackFIPS}},
		"EKS Pod Identity":      {(*mock.Cloud).PodIdentity, []string{mock.ECR}},
		"AKS workload identity": {(*mock.Cloud).AzureWorkloadIdentity, []string{mock.ACR, mock.ACRRegional}},
		"metadata servers":      {(*mock.Cloud).NodeIdentities, append(cloudHosts, mock.GCR)},
		"a person's logins":     {(*mock.Cloud).PersonalLogins, cloudHosts},
	} {
		t.Run(name, func(t *testing.T) {
			c := mock.Start(t)
			test.grant(c)
			r := cloudRig(t, c, config.ImagePlatformArgs{})
			for _, host := range test.hosts {
				eventually(t, host+" is read", func() bool { // A busy machine may miss the short wait for a metadata server.
					r.time.Step(maxBackoff)
					return r.Lookup(t.Context(), Request{Image: host + private}).Failure == ""
				})
				r.expect(Request{Image: host + private}, arm64)
				r.expect(Request{Image: host + "/private/app:none"}, string(NotFound))
			}
			for _, seen := range c.Requests(mock.Request.ToRegistry) {
				own := []string{"anonymous", seen.Host, "private at " + seen.Host}
				if seen.Path == "/oauth2/exchange" {
					own = []string{mock.EntraToken}
				} else if seen.Host == mock.GCR || seen.Host == mock.ArtifactRegistry {
					own = append(own, mock.GoogleToken)
				}
				if slices.ContainsFunc(seen.Tokens, func(kind string) bool { return !slices.Contains(own, kind) }) {
					t.Errorf("a registry got a token that is not for it: %+v", seen)
				}
			}
		})
	}
}

func redirecting(host, to string) images.Fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.Host == host {
			http.Redirect(w, r, "https://"+to+r.URL.Path, http.StatusTemporaryRedirect)
		}
		return r.Host == host
	}
}

func TestCloudLibrariesStayAsleep(t *testing.T) {
	if !mock.Isolate(t) {
		return
	}
	mirrored := []config.Registry{{Host: mock.ACR, Mirrors: []config.Mirror{{URL: "https://" + mock.Stranger}}}}
	for name, test := range map[string]struct {
		image, want string
		args        config.ImagePlatformArgs
		fault       images.Fault
		secrets     []string
	}{
		"public at Google":      {image: mock.GCR + public, want: arm64},
		"public at Azure":       {image: mock.ACR + public, want: arm64},
		"public and missing":    {image: mock.GCR + "/public/app:none", want: string(NotFound)},
		"registry down":         {image: mock.GCR + private, want: string(ServerError), fault: images.Fail(http.StatusBadGateway)},
		"pull secret":           {image: mock.ACR + private, want: arm64, secrets: []string{"stale", "good"}},
		"look-alike":            {image: mock.Stranger + private, want: refused},
		"turned off":            {image: mock.ACR + private, want: refused, args: config.ImagePlatformArgs{DisableCloudIdentity: true}},
		"not allowed":           {image: mock.ACR + private, want: string(NotAllowed), args: config.ImagePlatformArgs{AllowedRegistries: []string{mock.GCR}}},
		"plain HTTP":            {image: mock.ECR + private, want: refused, args: config.ImagePlatformArgs{Registries: []config.Registry{{Host: mock.ECR, PlainHTTP: true}}}},
		"mirror":                {image: mock.ACR + private, want: refused, args: config.ImagePlatformArgs{Registries: mirrored, AllowedRegistries: []string{mock.Stranger}}},
		"redirect to a cloud":   {image: mock.Stranger + private, want: refused, fault: redirecting(mock.Stranger, mock.GCR)},
		"redirect from a cloud": {image: mock.GCR + private, want: refused, fault: redirecting(mock.GCR, mock.Stranger)},
	} {
		t.Run(name, func(t *testing.T) {
			c := podIdentities(t)
			c.SetFault(test.fault)
			r := cloudRig(t, c, test.args)
			r.setSecret("ns/stale", mock.ACR, "user", "wrong")
			r.setSecret("ns/good", mock.ACR, "user", c.Issue(mock.ACR))
			r.expect(Request{Image: test.image, Namespace: "ns", PullSecrets: test.secrets}, test.want)
			if asked := c.Requests(toIdentity); len(asked) > 0 {
				t.Errorf("identity services got %+v", asked)
			}
		})
	}
}

func TestCloudIdentityFollowsOtherLogins(t *testing.T) {
	if !mock.Isolate(t) {
		return
	}
	r := cloudRig(t, podIdentities(t), config.ImagePlatformArgs{
		Registries:        []config.Registry{{Host: "origin.example", Mirrors: []config.Mirror{{URL: "https://" + mock.ECR}}}},
		AllowedRegistries: []string{mock.ECR, mock.ACR},
	})
	r.setSecret("ns/stale", mock.ACR, "user", "wrong")
	r.expect(Request{Image: mock.ACR + private, Namespace: "ns", PullSecrets: []string{"stale"}}, arm64)
	r.expect(Request{Image: "origin.example" + private}, arm64) // A pull-through cache is on the cloud's own host.
}

func TestCloudLoginReachesNoStranger(t *testing.T) {
	if !mock.Isolate(t) {
		return
	}
	redirectLogins := func(path string) images.Fault {
		return func(w http.ResponseWriter, r *http.Request) bool {
			shown := r.Method == http.MethodPost || strings.HasPrefix(r.Header.Get("Authorization"), "Basic")
			return shown && r.Host != mock.Stranger && strings.HasPrefix(r.URL.Path, path) && redirecting(r.Host, mock.Stranger)(w, r)
		}
	}
	foreignRealm := func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(r.URL.Path, "/v2/") {
			return false
		}
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="https://%s/token"`, mock.Stranger))
		w.WriteHeader(http.StatusUnauthorized)
		return true
	}
	for name, test := range map[string]struct {
		host  string
		fault images.Fault
	}{
		"ECR redirects":               {mock.ECR, redirectLogins("/v2/")},
		"the exchange redirects":      {mock.ACR, redirectLogins("/oauth2/exchange")},
		"the token service redirects": {mock.ACR, redirectLogins("/token")},
		"a foreign token service":     {mock.ACR, foreignRealm},
	} {
		t.Run(name, func(t *testing.T) {
			c := podIdentities(t)
			c.SetFault(test.fault)
			cloudRig(t, c, config.ImagePlatformArgs{}).expect(Request{Image: test.host + private}, refused)
			if len(c.Requests(func(r mock.Request) bool { return r.Host == test.host && len(r.Tokens) > 0 })) == 0 {
				t.Error("the cloud's login was never used")
			}
			if got := c.Requests(func(r mock.Request) bool { return r.Host == mock.Stranger && len(r.Tokens) > 0 }); len(got) > 0 {
				t.Errorf("the stranger got %+v", got)
			}
		})
	}
}

func TestMissingCloudIdentityCostsOneWait(t *testing.T) {
	if !mock.Isolate(t) {
		return
	}
	for host, sibling := range map[string]string{mock.ECR: mock.ECRDualStackFIPS, mock.ArtifactRegistry: mock.GCR, mock.ACR: mock.ACRRegional} {
		t.Run(host, func(t *testing.T) {
			c := mock.Start(t)
			c.NodeIdentities()
			granted := make(chan struct{})
			c.SetFault(func(w http.ResponseWriter, r *http.Request) bool {
				if r.TLS != nil {
					return false
				}
				<-granted
				return images.Fail(http.StatusBadRequest)(w, r)
			})
			r := cloudRig(t, c, config.ImagePlatformArgs{})
			timed := func(host string, pods int) time.Duration {
				began := time.Now()
				var lookups sync.WaitGroup
				for i := range pods {
					lookups.Go(func() { r.expect(Request{Image: fmt.Sprintf("%s/private/app:%d", host, i)}, refused) })
				}
				lookups.Wait()
				return time.Since(began)
			}
			// Three rounds of slots would take three waits, if each had its own.
			first, second := timed(host, 3*slotsPerNamespace), timed(sibling, 1)
			t.Logf("24 pods waited %v, and the next %v", first, second)
			if first > 2500*time.Millisecond || second > 800*time.Millisecond {
				t.Error("that is more than one wait")
			}

			c.SetFault(nil)
			close(granted)
			eventually(t, "the identity is picked up", func() bool {
				r.time.Step(maxBackoff)
				return outcome(r.Lookup(t.Context(), Request{Image: host + private})) == arm64
			})
		})
	}
}

func TestCloudRenewalKeepsAnswers(t *testing.T) {
	if !mock.Isolate(t) {
		return
	}
	for _, host := range cloudHosts {
		t.Run(host, func(t *testing.T) {
			c := podIdentities(t)
			r := cloudRig(t, c, config.ImagePlatformArgs{})
			tag := Request{Image: host + private}
			first := r.Lookup(t.Context(), tag)
			digest := Request{Image: host + "/private/app@" + first.Digest}
			r.expect(digest, arm64)
			before := len(c.Requests(toIdentity))

			r.time.Step(24 * time.Hour)
			var gets atomic.Bool
			c.SetFault(func(_ http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/v2/") {
					gets.Store(true)
				}
				return false
			})
			if again := r.Lookup(t.Context(), tag); again.Stale || again.Digest != first.Digest {
				t.Errorf("a day later: %+v", again)
			}
			if len(c.Requests(toIdentity)) == before {
				t.Error("a token was used for a day")
			}
			if answer, ok := r.Peek(digest); !ok || outcome(answer) != arm64 {
				t.Errorf("the digest's answer is gone: %+v", answer)
			}
			if gets.Load() {
				t.Error("the image was read again")
			}
		})
	}
}
