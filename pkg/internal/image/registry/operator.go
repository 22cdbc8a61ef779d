package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/credentialprovider"
	"k8s.io/kubernetes/pkg/credentialprovider/plugin"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/kube/textfile"
)

// operatorKeyring reads the docker config anew each time, because a mounted Secret changes in place.
func (c *credentials) operatorKeyring() (credentialprovider.UnionDockerKeyring, error) {
	var keyring credentialprovider.UnionDockerKeyring
	if c.useProviders {
		keyring = append(keyring, plugin.NewExternalCredentialProviderDockerKeyring("", "", "", ""))
	}
	if c.dockerConfigFile == "" {
		return keyring, nil
	}
	data, err := textfile.ReadFile(c.dockerConfigFile, maxBodyBytes)
	if err != nil {
		return keyring, err
	}
	var file credentialprovider.DockerConfigJSON
	if json.Unmarshal(data, &file) != nil {
		return keyring, fmt.Errorf("%s is not a docker config.json", c.dockerConfigFile)
	}
	fromFile := &credentialprovider.BasicDockerKeyring{}
	fromFile.Add(nil, file.Auths)
	return slices.Insert(keyring, 0, credentialprovider.DockerKeyring(fromFile)), nil
}

// personalLogin returns the docker login of the person at the command line, if there is one.
func (c *credentials) personalLogin(ctx context.Context, e endpoint) []authn.AuthConfig {
	if c.keychain == nil {
		return nil
	}
	repository, err := name.NewRepository(e.name())
	if err != nil {
		return nil
	}
	authenticator, err := authn.Resolve(ctx, c.keychain, repository)
	if err != nil || authenticator == authn.Anonymous {
		return nil
	}
	login, err := authn.Authorization(ctx, authenticator)
	if err != nil {
		return nil
	}
	return []authn.AuthConfig{*login}
}

// providers guards the kubelet's table of credential providers, which is one for the whole process.
var providers struct {
	sync.Mutex
	registered config.CredentialProviders
}

func registerProviders(want config.CredentialProviders) error {
	providers.Lock()
	defer providers.Unlock()
	if providers.registered == want {
		return nil
	}
	if providers.registered.ConfigFile != "" {
		return errors.New("every profile that has them must name the same ones")
	}
	unsupported := errors.New("ServiceAccount tokens are not passed to credential providers")
	err := plugin.RegisterCredentialProviderPlugins(want.ConfigFile, want.BinDir,
		func(string, string, *authenticationv1.TokenRequest) (*authenticationv1.TokenRequest, error) {
			return nil, unsupported
		},
		func(string, string) (*v1.ServiceAccount, error) { return nil, unsupported })
	if err == nil {
		providers.registered = want
	}
	return err
}
