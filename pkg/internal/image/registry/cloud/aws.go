package cloud

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/smithy-go/logging"
	"github.com/google/go-containerregistry/pkg/authn"
)

func (l *Logins) ecrLogin(ctx context.Context, host string) (authn.AuthConfig, bool) {
	w := l.identityWait("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_PROFILE")
	identity, ok := l.aws.get(ctx, w, l.awsIdentity)
	if !ok {
		return authn.AuthConfig{}, false
	}
	endpoint, _ := ecrEndpointOf(host)
	return l.token(ctx, tokenKey{ecr: endpoint}, func(ctx context.Context) (authn.AuthConfig, time.Duration, error) {
		return endpoint.token(ctx, identity)
	})
}

// awsIdentity runs the SDK's default chain. The region in which it assumes a role is never an image's, since a
// tenant could then have the ServiceAccount's token sent to another partition.
func (l *Logins) awsIdentity(ctx context.Context) (*aws.Config, time.Duration, error) {
	options := []func(*config.LoadOptions) error{config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{})}
	if client := l.opts.Client; client != nil {
		options = append(options, config.WithHTTPClient(client),
			config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = client }))
	}
	identity, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, 0, err
	}
	// The SDK renews the keys in a configuration by itself, so their expiry is not the configuration's.
	_, err = identity.Credentials.Retrieve(ctx)
	return &identity, time.Hour, err
}

func (e ecrEndpoint) token(ctx context.Context, identity *aws.Config) (authn.AuthConfig, time.Duration, error) {
	out, err := ecr.NewFromConfig(*identity, func(o *ecr.Options) {
		o.Region = e.region
		if o.BaseEndpoint != nil {
			return // The SDK refuses variants of an endpoint that the operator has named.
		}
		if e.fips {
			o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
		}
		if e.dualStack {
			o.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
		}
	}).GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return authn.AuthConfig{}, 0, err
	}
	for _, data := range out.AuthorizationData {
		decoded, err := base64.StdEncoding.DecodeString(aws.ToString(data.AuthorizationToken))
		if user, password, ok := strings.Cut(string(decoded), ":"); ok && err == nil && data.ExpiresAt != nil {
			return authn.AuthConfig{Username: user, Password: password}, time.Until(*data.ExpiresAt), nil
		}
	}
	return authn.AuthConfig{}, 0, errors.New("ECR answered with no token")
}
