package testbed

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"

	"k8s.io/client-go/rest"
)

// ProfileCPU starts a CPU profile of a scheduler, and returns the function that ends it and gives it.
// pprof wants the length beforehand, but stops and answers as soon as the client closes its half of the connection.
func (c *Cluster) ProfileCPU(ctx context.Context, p *Process) (func() ([]byte, error), error) {
	config, configErr := rest.TLSConfigFor(c.Config)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+p.Address+"/debug/pprof/profile?seconds=3600", http.NoBody)
	if err := errors.Join(configErr, err); err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.Config.BearerToken)
	conn, err := tls.Dial("tcp", p.Address, config)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return func() ([]byte, error) {
		if err := conn.CloseWrite(); err != nil {
			return nil, err
		}
		resp, err := http.ReadResponse(bufio.NewReader(conn), req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("profiling %s: %s", p.name, resp.Status)
		}
		return io.ReadAll(resp.Body)
	}, req.Write(conn)
}
