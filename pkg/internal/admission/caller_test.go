package admission

import (
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imageplatform"
)

func TestSecretPaths(t *testing.T) {
	ours, theirs := &registrationv1.ServiceReference{}, &registrationv1.ServiceReference{Path: new("/constrain/theirs")}
	hooks := &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{annotationRoutes: `{"ours": "/constrain"}`}},
		Webhooks: []registrationv1.MutatingWebhook{
			{Name: "ours", ClientConfig: registrationv1.WebhookClientConfig{Service: ours}},
			{Name: "theirs", ClientConfig: registrationv1.WebhookClientConfig{Service: theirs}},
		},
	}
	var paths secretPaths
	set := func(rollingOut bool) (again bool) {
		defer paths.learn(hooks)
		return paths.set(hooks, func() bool { return rollingOut })
	}
	if again := set(true); !again || *ours.Path != constrainRoute || paths.has(constrainRoute) {
		t.Errorf("during a rollout the path is %s, and is to be set again: %t", *ours.Path, again)
	}
	if again := set(false); again || !paths.has(*ours.Path) || len(*ours.Path) < len(constrainRoute)+26 {
		t.Errorf("after it the path is %s, and is to be set again: %t", *ours.Path, again)
	}
	first := *ours.Path
	if again := set(true); again || *ours.Path != first {
		t.Errorf("the next rollout makes it %s", *ours.Path)
	}
	ours.Path = nil
	if set(true); !paths.has(*ours.Path) || paths.has(first) || paths.has(*theirs.Path) || *theirs.Path != "/constrain/theirs" {
		t.Errorf("the secret paths are %v", *paths.current.Load())
	}
	paths.learn(&registrationv1.MutatingWebhookConfiguration{})
	ours.Path = nil
	if set(true); *ours.Path != constrainRoute {
		t.Errorf("during the upgrade after a rollback the path is %s", *ours.Path)
	}
}

func TestAnOwnerCannotBeAskedAboutByItsNameAlone(t *testing.T) {
	w := start(t, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db", UID: "unguessed", Labels: map[string]string{apis.LabelConstrain: disabled}}})
	w.expect(w.create(pod(amd64Only, ownedBy("apps/v1", "StatefulSet", "db"))), linuxAMD64)
}

func TestOtherCallersAreLentNoLogin(t *testing.T) {
	for _, args := range []string{"{}", "{dockerConfigFile: /logins.json, credentialProviders: {configFile: /providers.yaml, binDir: /providers}}"} {
		lent, err := configfile.Parse([]byte(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
  profiles: [{pluginConfig: [{name: ImagePlatform, args: ` + args + `}]}]}`))
		if err == nil {
			lent, err = withoutLogins(lent)
		}
		if err != nil {
			t.Fatal(err)
		}
		got, err := config.DecodeImagePlatformArgs(configfile.Args(&lent.Profiles[0], imageplatform.Name))
		if err != nil || got.DockerConfigFile != "" || got.CredentialProviders.ConfigFile != "" || !got.DisableCloudIdentity {
			t.Errorf("%s leaves %+v, %v", args, got, err)
		}
	}
}
