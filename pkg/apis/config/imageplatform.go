package config

import (
	"crypto/x509"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ImagePlatformArgs configures the ImagePlatform plugin.
type ImagePlatformArgs struct {
	metav1.TypeMeta `json:",inline"`

	// LookupTimeout bounds one look-up, and how long a pod waits for a registry that answers nobody. While the
	// registry answers others, a pod keeps its place in line for up to five minutes. The default is 10s.
	LookupTimeout Duration `json:"lookupTimeout"`
	// OnLookupFailure says what becomes of a pod with an image whose platforms are unknown.
	OnLookupFailure FailureAction `json:"onLookupFailure"`
	// AssumePlatforms is what Allow takes an unknown image to be. Empty means anything.
	AssumePlatforms []string `json:"assumePlatforms,omitempty"`
	// Registries holds the settings of single hosts.
	Registries []Registry `json:"registries,omitempty"`
	// AllowedRegistries, if set, lists the only registries and mirrors that are asked.
	AllowedRegistries []string `json:"allowedRegistries,omitempty"`
	// DockerConfigFile is a docker config.json whose credentials are lent to every pod.
	DockerConfigFile string `json:"dockerConfigFile,omitempty"`
	// CredentialProviders configures the kubelet's exec credential providers.
	CredentialProviders CredentialProviders `json:"credentialProviders,omitzero"`
	// DisableCloudIdentity keeps Berth from reading ECR, Artifact Registry and ACR with the identity that it runs under.
	DisableCloudIdentity bool `json:"disableCloudIdentity,omitempty"`
	// Overrides state the platforms of images without asking a registry. The first match wins.
	Overrides []Override `json:"overrides,omitempty"`
	// PreferredPlatforms raises the score of the nodes of some platforms.
	PreferredPlatforms []PreferredPlatform `json:"preferredPlatforms,omitempty"`
}

// FailureAction says what becomes of a pod with an image whose platforms are unknown.
type FailureAction string

const (
	// Allow places the pod by what its other images require. It is the default.
	Allow FailureAction = "Allow"
	// Hold keeps the pod Pending until a look-up succeeds.
	Hold FailureAction = "Hold"
)

// Registry holds the settings of one host.
type Registry struct {
	// Host is a name or address with an optional port, as images spell it.
	Host string `json:"host"`
	// PlainHTTP turns TLS off for this host.
	PlainHTTP bool `json:"plainHTTP,omitempty"`
	// CABundle holds PEM certificates to trust for this host, besides the system's.
	CABundle string `json:"caBundle,omitempty"`
	// Mirrors are asked in order, before the host itself.
	Mirrors []Mirror `json:"mirrors,omitempty"`
}

// Mirror is a registry that serves another's images.
type Mirror struct {
	// URL is the mirror's scheme, host and optional path prefix.
	URL string `json:"url"`
}

// CredentialProviders takes the values of the kubelet's two --image-credential-provider flags.
type CredentialProviders struct {
	ConfigFile string `json:"configFile,omitempty"`
	BinDir     string `json:"binDir,omitempty"`
}

// Override states the platforms of mislabelled, data-only or preloaded images.
type Override struct {
	// Image is a reference in which * stands for any run of characters.
	Image string `json:"image"`
	// Platforms is what the image runs on. Empty means anything.
	Platforms []string `json:"platforms,omitempty"`
}

// PreferredPlatform gives the nodes of one platform a score from 1 to 100.
type PreferredPlatform struct {
	Platform string `json:"platform"`
	Weight   int32  `json:"weight"`
}

// Duration is a time.Duration written as "10s". Unlike metav1.Duration it leaves a malformed
// value to validation, which knows the field's path.
type Duration struct {
	time.Duration
	malformed string
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	text := strings.Trim(string(data), `"`)
	parsed, err := time.ParseDuration(text)
	*d = (Duration{Duration: parsed})
	if err != nil {
		d.malformed = text
	}
	return nil
}

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) {
	return json.Marshal(d.String())
}

// DecodeImagePlatformArgs decodes, defaults and validates the plugin's arguments, which may be nil.
func DecodeImagePlatformArgs(obj runtime.Object) (*ImagePlatformArgs, error) {
	args := &ImagePlatformArgs{LookupTimeout: Duration{Duration: 10 * time.Second}, OnLookupFailure: Allow}
	return args, decode(obj, args)
}

func (a *ImagePlatformArgs) validate(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if timeout := a.LookupTimeout; timeout.Duration <= 0 {
		value := timeout.malformed
		if value == "" {
			value = timeout.String()
		}
		errs = append(errs, field.Invalid(path.Child("lookupTimeout"), value, "must be a positive duration, such as 10s"))
	}
	if a.OnLookupFailure != Allow && a.OnLookupFailure != Hold {
		errs = append(errs, field.NotSupported(path.Child("onLookupFailure"), a.OnLookupFailure, []FailureAction{Allow, Hold}))
	}
	errs = append(errs, validatePlatforms(path.Child("assumePlatforms"), a.AssumePlatforms)...)
	errs = append(errs, validateRegistries(path.Child("registries"), a.Registries)...)
	for i, host := range a.AllowedRegistries {
		errs = append(errs, validateHost(path.Child("allowedRegistries").Index(i), host)...)
	}
	if providers := a.CredentialProviders; (providers.ConfigFile == "") != (providers.BinDir == "") {
		errs = append(errs, field.Required(path.Child("credentialProviders"), "configFile and binDir go together"))
	}
	for i, override := range a.Overrides {
		at := path.Child("overrides").Index(i)
		if override.Image == "" {
			errs = append(errs, field.Required(at.Child("image"), ""))
		}
		errs = append(errs, validatePlatforms(at.Child("platforms"), override.Platforms)...)
	}
	for i, preferred := range a.PreferredPlatforms {
		at := path.Child("preferredPlatforms").Index(i)
		errs = append(errs, validatePlatform(at.Child("platform"), preferred.Platform)...)
		if preferred.Weight < 1 || preferred.Weight > 100 {
			errs = append(errs, field.Invalid(at.Child("weight"), preferred.Weight, "must be from 1 to 100"))
		}
	}
	return errs
}

func validateRegistries(path *field.Path, registries []Registry) field.ErrorList {
	var errs field.ErrorList
	seen := sets.New[string]()
	for i, registry := range registries {
		at := path.Index(i)
		errs = append(errs, validateHost(at.Child("host"), registry.Host)...)
		if seen.Has(registry.Host) {
			errs = append(errs, field.Duplicate(at.Child("host"), registry.Host))
		}
		seen.Insert(registry.Host)
		if registry.CABundle != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(registry.CABundle)) {
			errs = append(errs, field.Invalid(at.Child("caBundle"), field.OmitValueType{}, "holds no PEM certificate"))
		}
		for j, mirror := range registry.Mirrors {
			u, err := url.Parse(mirror.URL)
			if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Host == "" || u.User != nil || u.RawQuery != "" {
				// The value is left out because it may hold a password.
				errs = append(errs, field.Invalid(at.Child("mirrors").Index(j).Child("url"), field.OmitValueType{},
					"must look like https://mirror.example.com/prefix, with no credentials or query"))
			}
		}
	}
	return errs
}

func validateHost(path *field.Path, host string) field.ErrorList {
	if u, err := url.Parse("//" + host); err != nil || host == "" || u.Host != host || strings.Contains(host, "*") {
		return field.ErrorList{field.Invalid(path, host, "must be a host with an optional port, and no scheme, path or wildcard")}
	}
	return nil
}

func validatePlatforms(path *field.Path, platforms []string) field.ErrorList {
	var errs field.ErrorList
	for i, text := range platforms {
		errs = append(errs, validatePlatform(path.Index(i), text)...)
	}
	return errs
}

func validatePlatform(path *field.Path, text string) field.ErrorList {
	if _, err := ParsePlatform(text); err != nil {
		return field.ErrorList{field.Invalid(path, text, err.Error())}
	}
	return nil
}
