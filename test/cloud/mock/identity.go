package mock

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	ecrAPI     = "api.ecr.eu-west-1.amazonaws.com"
	ecrFIPSAPI = "ecr-fips.us-east-2.api.aws"
	stsAPI     = "sts.us-east-1.amazonaws.com"
	googleAPI  = "oauth2.googleapis.com"
	entraAPI   = "login.microsoftonline.com"

	acrAudience = "https://containerregistry.azure.net"
	// ownToken is the kind that proves who the process is, and awsKey the kind of an access key.
	ownToken = "own"
	awsKey   = "aws"
)

// NodeIdentities gives the metadata servers an identity: an instance's role, GKE's workload identity, and a managed
// identity. The environment shows no sign of them.
func (c *Cloud) NodeIdentities() {
	c.setenv("AWS_EC2_METADATA_DISABLED", "false")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodeIdentity = true
}

// IRSA does what EKS does to a pod whose ServiceAccount names a role.
func (c *Cloud) IRSA() {
	c.setenv("AWS_ROLE_ARN", "arn:aws:iam::111122223333:role/berth", "AWS_WEB_IDENTITY_TOKEN_FILE", c.file("aws-token", c.Issue(ownToken)))
}

// PodIdentity does what EKS does to a pod with a Pod Identity association.
func (c *Cloud) PodIdentity() {
	c.NodeIdentities()
	c.setenv("AWS_EC2_METADATA_DISABLED", "true", "AWS_CONTAINER_CREDENTIALS_FULL_URI", c.plain.URL+"/v1/credentials",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", c.file("aws-token", c.Issue(ownToken)))
}

// AzureWorkloadIdentity does what AKS does to a pod that asks for one.
func (c *Cloud) AzureWorkloadIdentity() {
	c.setenv("AZURE_CLIENT_ID", "client", "AZURE_TENANT_ID", "tenant", "AZURE_AUTHORITY_HOST", "https://"+entraAPI+"/",
		"AZURE_FEDERATED_TOKEN_FILE", c.file("azure-token", c.Issue(ownToken)))
}

// PersonalLogins leaves what a person has after logging in with aws, gcloud and az.
func (c *Cloud) PersonalLogins() {
	c.file(".aws/credentials", fmt.Sprintf("[work]\naws_access_key_id = %s\naws_secret_access_key = secret\n", c.Issue(awsKey)))
	c.file(".config/gcloud/application_default_credentials.json",
		fmt.Sprintf(`{"type": "authorized_user", "client_id": "id", "client_secret": "secret", "refresh_token": %q}`, c.Issue(ownToken)))
	c.file("az", fmt.Sprintf("#!/bin/sh\ncase \"$*\" in *%s*) echo '{\"accessToken\": %q, \"expires_on\": %d}';; esac\n",
		acrAudience, c.Issue(EntraToken), time.Now().Add(time.Hour).Unix()))
	c.setenv("AWS_PROFILE", "work", "AZURE_TOKEN_CREDENTIALS", "dev")
}

func (c *Cloud) serveIdentity(w http.ResponseWriter, r *http.Request, seen Request) {
	const oauth = `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`
	expiry, path := time.Now().Add(time.Hour).UTC(), r.URL.Path
	switch {
	case r.Host == stsAPI && seen.has(ownToken):
		_, _ = fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>%s</AccessKeyId>
<SecretAccessKey>secret</SecretAccessKey><SessionToken>session</SessionToken><Expiration>%s</Expiration>
</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, c.Issue(awsKey), expiry.Format(time.RFC3339))
	case path == "/latest/api/token":
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "3600")
		reply(w, "%s", "session")
	case path == "/latest/meta-data/iam/security-credentials/":
		reply(w, "%s", "node")
	case path == "/latest/meta-data/iam/security-credentials/node", path == "/v1/credentials" && seen.has(ownToken):
		reply(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": "secret", "Token": "session", "Expiration": "`+expiry.Format(time.RFC3339)+`"}`, c.Issue(awsKey))
	case (r.Host == ecrAPI || r.Host == ecrFIPSAPI) && seen.has(awsKey):
		password := c.Issue(map[string]string{ecrAPI: ECR, ecrFIPSAPI: ECRDualStackFIPS}[r.Host])
		reply(w, `{"authorizationData": [{"authorizationToken": %q, "expiresAt": `+fmt.Sprint(expiry.Unix())+`}]}`, base64.StdEncoding.EncodeToString([]byte("AWS:"+password)))

	case r.Host == googleAPI && seen.has(ownToken),
		path == "/computeMetadata/v1/instance/service-accounts/default/token" && r.Header.Get("Metadata-Flavor") == "Google" &&
			r.Form.Get("scopes") == "https://www.googleapis.com/auth/cloud-platform.read-only":
		reply(w, oauth, c.Issue(GoogleToken))

	case r.Host == entraAPI && strings.HasSuffix(path, "/openid-configuration"):
		reply(w, `{"authorization_endpoint": "%[1]s/oauth2/v2.0/authorize", "token_endpoint": "%[1]s/oauth2/v2.0/token", "issuer": "%[1]s/v2.0"}`, "https://"+entraAPI+"/tenant")
	case r.Host == entraAPI && seen.has(ownToken) && strings.HasPrefix(r.Form.Get("scope"), acrAudience+"/.default"),
		path == "/azure" && r.Form.Get("resource") == acrAudience:
		reply(w, oauth, c.Issue(EntraToken))
	default:
		http.NotFound(w, r)
	}
}
