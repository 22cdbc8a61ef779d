//go:build !linux

package mock

import "testing"

// Isolate skips the test, since only Linux has network namespaces.
func Isolate(t *testing.T) bool {
	t.Skip("needs a network namespace, without which a cloud's library might reach a real metadata address")
	return false
}
