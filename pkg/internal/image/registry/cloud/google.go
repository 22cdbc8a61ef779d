package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"cloud.google.com/go/compute/metadata"
	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

const (
	// googleScope is the narrowest that Artifact Registry publishes.
	googleScope        = "https://www.googleapis.com/auth/cloud-platform.read-only"
	googleFileVariable = "GOOGLE_APPLICATION_CREDENTIALS"
)

func (l *Logins) googleLogin(ctx context.Context) (authn.AuthConfig, bool) {
	token, ok := l.google.get(ctx, l.identityWait(googleFileVariable), func(ctx context.Context) (string, time.Duration, error) {
		if hasGoogleFile() {
			return l.googleTokenFromFile(ctx)
		}
		return l.googleTokenFromMetadata(ctx)
	})
	return authn.AuthConfig{Username: "oauth2accesstoken", Password: token}, ok
}

// hasGoogleFile reports whether Application Default Credentials come from a file, such as gcloud's.
func hasGoogleFile() bool {
	_, err := os.ReadFile(filepath.Join(os.Getenv("HOME"), ".config/gcloud/application_default_credentials.json"))
	return err == nil || os.Getenv(googleFileVariable) != ""
}

func (l *Logins) googleTokenFromFile(ctx context.Context) (string, time.Duration, error) {
	// The library's requests do not all end with the context.
	client := http.Client{Timeout: fetchTimeout}
	if l.opts.Client != nil {
		client.Transport = l.opts.Client.Transport
	}
	source, err := google.DefaultTokenSource(context.WithValue(ctx, oauth2.HTTPClient, &client), googleScope)
	if err != nil {
		return "", 0, err
	}
	token, err := source.Token()
	if err != nil {
		return "", 0, err
	}
	return token.AccessToken, time.Until(token.Expiry), nil
}

// googleTokenFromMetadata does without google.ComputeTokenSource, which gives up for good if the server misses one probe.
func (l *Logins) googleTokenFromMetadata(ctx context.Context) (string, time.Duration, error) {
	text, err := metadata.NewClient(l.opts.Client).GetWithContext(ctx, "instance/service-accounts/default/token?scopes="+url.QueryEscape(googleScope))
	if err != nil {
		return "", 0, err
	}
	var token oauth2.Token
	if json.Unmarshal([]byte(text), &token) != nil || token.AccessToken == "" {
		return "", 0, errors.New("the metadata server answered with no token")
	}
	return token.AccessToken, time.Duration(token.ExpiresIn) * time.Second, nil
}
