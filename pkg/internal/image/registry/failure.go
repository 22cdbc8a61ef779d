package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// Failure is why a look-up gave no answer. It is one of a fixed set, so it can go into events,
// conditions and metrics without carrying a registry's reply or a credential.
type Failure string

// The failures. Their values appear in metrics and JSON output.
const (
	InvalidName      Failure = "InvalidName"
	NotAllowed       Failure = "NotAllowed"
	ForbiddenAddress Failure = "ForbiddenAddress"
	Insecure         Failure = "Insecure"
	Unreachable      Failure = "Unreachable"
	Timeout          Failure = "Timeout"
	Unauthorized     Failure = "Unauthorized"
	NotFound         Failure = "NotFound"
	RateLimited      Failure = "RateLimited"
	ServerError      Failure = "ServerError"
	OverLimit        Failure = "OverLimit"
	Malformed        Failure = "Malformed"
)

var explanations = map[Failure]string{
	InvalidName:      "its name is not a valid image reference (want registry/repository:tag, the repository in lower case)",
	NotAllowed:       "its registry is not among allowedRegistries",
	ForbiddenAddress: "its registry leads to a link-local, multicast, unspecified or unlisted loopback address",
	Insecure:         "its registry has no trusted TLS certificate (set caBundle or plainHTTP under registries)",
	Unreachable:      "its registry cannot be reached",
	Timeout:          "its registry did not answer within lookupTimeout",
	Unauthorized:     "its registry refused access (check the name and imagePullSecrets)",
	NotFound:         "its registry does not have it (check the name and tag)",
	RateLimited:      "its registry is limiting requests",
	ServerError:      "its registry answered with an error",
	OverLimit:        "its registry's answer is past the limits on size, entries, nesting or redirects",
	Malformed:        "its registry's answer is not a valid image",
}

// Error explains the failure, in words that follow the name of an image.
func (f Failure) Error() string {
	return explanations[f]
}

// Permanent reports whether asking again cannot help.
func (f Failure) Permanent() bool {
	return f == InvalidName || f == NotAllowed
}

func classify(err error) Failure {
	var (
		failure     Failure
		status      *transport.Error
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		network     net.Error
	)
	switch {
	case errors.As(err, &failure):
		return failure
	case errors.As(err, &status):
		return failureOf(status.StatusCode)
	case errors.As(err, &certificate), errors.As(err, &notTLS), errors.Is(err, http.ErrSchemeMismatch):
		return Insecure
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return Timeout
	case errors.As(err, &network):
		return Unreachable
	}
	return Malformed
}

func failureOf(status int) Failure {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return Unauthorized
	case http.StatusNotFound:
		return NotFound
	case http.StatusTooManyRequests:
		return RateLimited
	}
	return ServerError
}
