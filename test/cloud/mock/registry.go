package mock

import (
	"fmt"
	"net/http"
	"strings"
)

// The kinds of token that an identity service hands out for registries.
const (
	// GoogleToken has the read-only scope, and EntraToken the audience of registries. No other is given.
	GoogleToken = "google"
	EntraToken  = "entra"
)

// serveRegistry asks for a password as ECR does, and for a token of its token service as the others do.
func (c *Cloud) serveRegistry(w http.ResponseWriter, r *http.Request, seen Request) {
	service := strings.Replace(r.Host, ".westus.geo", "", 1)
	isECR, isGoogle := r.Host == ECR || r.Host == ECRDualStackFIPS, r.Host == GCR || r.Host == ArtifactRegistry
	user, _, loggedIn := r.BasicAuth()
	switch {
	case isECR && seen.has(r.Host):
		c.store.Serve(w, r)
	case isECR:
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Basic realm="https://%s/",service="ecr.amazonaws.com"`, r.Host))
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/oauth2/exchange":
		if !seen.has(EntraToken) || r.PostForm.Get("service") != service || r.PostForm.Get("grant_type") != "access_token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		reply(w, `{"refresh_token": %q}`, c.Issue(r.Host))
	case r.URL.Path == "/token":
		switch {
		case seen.has(r.Host), isGoogle && user == "oauth2accesstoken" && seen.has(GoogleToken):
			reply(w, `{"token": %q}`, c.Issue("private at "+r.Host))
		case !loggedIn && (isGoogle || strings.Contains(r.Form.Get("scope"), ":public/")):
			reply(w, `{"token": %q}`, c.Issue("anonymous"))
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	case seen.has("private at " + r.Host), seen.has("anonymous") && strings.HasPrefix(r.URL.Path, "/v2/public/"):
		c.store.Serve(w, r)
	case seen.has("anonymous"):
		w.WriteHeader(http.StatusForbidden)
	default:
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="https://%s/token",service=%q`, r.Host, service))
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func reply(w http.ResponseWriter, format, value string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, format, value)
}
