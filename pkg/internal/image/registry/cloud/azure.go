package cloud

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/google/go-containerregistry/pkg/authn"
)

const (
	// acrScope opens registries only. ACR also takes a token for Resource Manager, which would open the subscription.
	acrScope = "https://containerregistry.azure.net/.default"
	// acrUser says that the password is a refresh token, and acrLife is how long one is used. It lasts three hours.
	acrUser = "00000000-0000-0000-0000-000000000000"
	acrLife = time.Hour
)

func (l *Logins) acrLogin(ctx context.Context, host, audience string) (authn.AuthConfig, bool) {
	identity, ok := l.azure.get(ctx, l.identityWait("AZURE_CLIENT_ID"), l.azureIdentity)
	if !ok {
		return authn.AuthConfig{}, false
	}
	return l.token(ctx, tokenKey{acrHost: host}, func(ctx context.Context) (authn.AuthConfig, time.Duration, error) {
		token, err := l.acrToken(ctx, host, url.Values{"grant_type": {"access_token"}, "service": {cmp.Or(audience, host)}, "access_token": {identity}})
		return authn.AuthConfig{Username: acrUser, Password: token}, acrLife, err
	})
}

// azureIdentity runs the SDK's default chain, and returns an access token of Microsoft Entra.
func (l *Logins) azureIdentity(ctx context.Context) (string, time.Duration, error) {
	var options azidentity.DefaultAzureCredentialOptions
	if l.opts.Client != nil {
		options.Transport = l.opts.Client
	}
	credential, err := azidentity.NewDefaultAzureCredential(&options)
	if err != nil {
		return "", 0, err
	}
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{acrScope}})
	return token.Token, time.Until(token.ExpiresOn), err
}

// acrToken trades the access token for one that opens this registry alone.
func (l *Logins) acrToken(ctx context.Context, host string, form url.Values) (string, error) {
	req, err := runtime.NewRequest(ctx, http.MethodPost, "https://"+host+"/oauth2/exchange")
	if err != nil {
		return "", err
	}
	if err := req.SetBody(streaming.NopCloser(strings.NewReader(form.Encode())), "application/x-www-form-urlencoded"); err != nil {
		return "", err
	}
	// A redirect would take the form, and so the access token, to another host.
	client := &http.Client{Transport: l.opts.Registries, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := runtime.NewPipeline("berth", "", runtime.PipelineOptions{}, &policy.ClientOptions{Transport: client}).Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	var answer struct {
		Token string `json:"refresh_token"`
	}
	if runtime.UnmarshalAsJSON(resp, &answer) != nil || answer.Token == "" {
		return "", fmt.Errorf("the registry answered the exchange with status %d and no token", resp.StatusCode)
	}
	return answer.Token, nil
}
