package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	maxBodyBytes   = 4 << 20
	maxHeaderBytes = 64 << 10
	maxRedirects   = 5
)

// dialFunc connects to an address, and asks permit before it sends a packet to each IP that the name resolves to.
type dialFunc func(ctx context.Context, network, address string, permit func(netip.Addr) error) (net.Conn, error)

func dialNetwork(ctx context.Context, network, address string, permit func(netip.Addr) error) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, resolved string, _ syscall.RawConn) error {
		addrPort, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return permit(addrPort.Addr())
	}}
	return dialer.DialContext(ctx, network, address)
}

// guard is the transport under every request, redirects and token services included. Tenants choose
// the hosts that Berth calls, and those hosts choose the answers, so all limits are enforced here.
type guard struct {
	hosts *hosts
	proxy func(*url.URL) (*url.URL, error)
	// listed holds a transport for each configured host, and others serves the rest.
	listed map[string]*http.Transport
	others *http.Transport
}

// viaProxyKey marks the context of a request whose connection goes to the operator's proxy.
type viaProxyKey struct{}

func newGuard(hosts *hosts, dial dialFunc) *guard {
	g := &guard{hosts: hosts, proxy: httpproxy.FromEnvironment().ProxyFunc(), listed: map[string]*http.Transport{}}
	g.others = g.newTransport(dial, false, "")
	for host, setting := range hosts.settings {
		g.listed[host] = g.newTransport(dial, true, setting.CABundle)
	}
	return g
}

func (g *guard) newTransport(dial dialFunc, listed bool, caBundle string) *http.Transport {
	var roots *x509.CertPool
	if caBundle != "" {
		roots, _ = x509.SystemCertPool()
		if roots == nil {
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM([]byte(caBundle))
	}
	return &http.Transport{
		Proxy: func(req *http.Request) (*url.URL, error) { return g.proxy(req.URL) },
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return dial(ctx, network, address, func(ip netip.Addr) error {
				if ctx.Value(viaProxyKey{}) != nil {
					return nil
				}
				return permit(ip, listed)
			})
		},
		TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConns:           256,
		MaxIdleConnsPerHost:    slotsPerHost,
		IdleConnTimeout:        30 * time.Second,
	}
}

var thisNetwork = netip.MustParsePrefix("0.0.0.0/8")

func permit(ip netip.Addr, listed bool) error {
	ip = ip.Unmap().WithZone("")
	if ip.IsLinkLocalUnicast() || ip.IsMulticast() || ip.IsUnspecified() || thisNetwork.Contains(ip) || (ip.IsLoopback() && !listed) {
		return ForbiddenAddress
	}
	return nil
}

// RoundTrip implements http.RoundTripper.
func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	host := canonicalHost(req.URL.Host)
	transport, listed := g.listed[host]
	if !listed {
		transport = g.others
	}
	// A proxy resolves names itself, so what can be told without resolving is checked first.
	name := strings.TrimSuffix(strings.ToLower(req.URL.Hostname()), ".")
	if ip, err := netip.ParseAddr(name); err == nil && permit(ip, listed) != nil {
		return nil, ForbiddenAddress
	}
	if strings.HasSuffix("."+name, ".localhost") && !listed {
		return nil, ForbiddenAddress
	}
	if req.URL.Scheme != "https" && !g.hosts.settings[host].PlainHTTP {
		return nil, Insecure
	}
	if redirects(req) > maxRedirects {
		return nil, OverLimit
	}
	if proxy, _ := g.proxy(req.URL); proxy != nil {
		req = req.WithContext(context.WithValue(req.Context(), viaProxyKey{}, true))
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.ContentLength > maxBodyBytes && req.Method != http.MethodHead {
		resp.Body.Close()
		return nil, OverLimit
	}
	resp.Body = &cappedBody{ReadCloser: resp.Body, left: maxBodyBytes}
	return resp, nil
}

func redirects(req *http.Request) int {
	n := 0
	for ; req != nil && req.Response != nil; req = req.Response.Request {
		n++
	}
	return n
}

// cappedBody fails once more than its allowance has been read, counted after decompression.
type cappedBody struct {
	io.ReadCloser
	left int
}

func (b *cappedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.left -= n
	if b.left < 0 {
		return 0, OverLimit
	}
	return n, err
}
