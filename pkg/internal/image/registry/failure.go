package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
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
	// Pending is only for a client of a Background.
	Pending Failure = "Pending"
)

var explanations = map[Failure]reason.Words{
	InvalidName:      {Problem: "its name is not a valid image reference", Fix: "want registry/repository:tag, the repository in lower case"},
	NotAllowed:       {Problem: "its registry is not among allowedRegistries"},
	ForbiddenAddress: {Problem: "its registry leads to a link-local, multicast, unspecified or unlisted loopback address"},
	Insecure:         {Problem: "its registry has no trusted TLS certificate", Fix: "set caBundle or plainHTTP under registries"},
	Unreachable:      {Problem: "its registry cannot be reached"},
	Timeout:          {Problem: "its registry did not answer within lookupTimeout"},
	Unauthorized:     {Problem: "its registry refused access", Fix: "check the name and imagePullSecrets"},
	NotFound:         {Problem: "its registry does not have it", Fix: "check the name and tag"},
	RateLimited:      {Problem: "its registry is limiting requests"},
	ServerError:      {Problem: "its registry answered with an error"},
	OverLimit:        {Problem: "its registry's answer is past the limits on size, entries, nesting or redirects"},
	Malformed:        {Problem: "its registry's answer is not a valid image"},
	Pending:          {Problem: "its registry has not answered yet"},
}

// Words explains the failure, in words that follow the name of an image.
func (f Failure) Words() reason.Words {
	return explanations[f]
}

func (f Failure) Error() string {
	return reason.Message(f)
}

// Permanent reports whether asking again cannot help.
func (f Failure) Permanent() bool {
	return f == InvalidName || f == NotAllowed
}

// statusError is a registry's answer with a status other than 200.
type statusError int

func (s statusError) Error() string { return s.failure().Error() }

func (s statusError) failure() Failure {
	switch int(s) {
	case http.StatusUnauthorized, http.StatusForbidden:
		return Unauthorized
	case http.StatusNotFound:
		return NotFound
	case http.StatusTooManyRequests:
		return RateLimited
	}
	return ServerError
}

func classify(err error) Failure {
	var (
		failure     Failure
		status      statusError
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		network     net.Error
	)
	switch {
	case errors.As(err, &failure):
		return failure
	case errors.As(err, &status):
		return status.failure()
	case errors.As(err, &certificate), errors.As(err, &notTLS), errors.Is(err, http.ErrSchemeMismatch):
		return Insecure
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return Timeout
	case errors.As(err, &network), errors.Is(err, io.ErrUnexpectedEOF):
		return Unreachable
	}
	return Malformed
}

// isPassing reports whether the same request may well succeed in a moment.
func isPassing(err error) bool {
	if status, ok := errors.AsType[statusError](err); ok {
		return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
			(status >= http.StatusInternalServerError && status != http.StatusNotImplemented)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return false
	}
	failure := classify(err)
	return failure == Unreachable || failure == RateLimited
}
