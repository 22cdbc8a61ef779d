// Package lru makes bounded caches of a size that is known to be valid.
package lru

import lru "github.com/hashicorp/golang-lru/v2"

// Cache drops the entries that were least recently used. It is safe for concurrent use.
type Cache[K comparable, V any] = lru.Cache[K, V]

// New returns a cache of a size above 0.
func New[K comparable, V any](size int) *Cache[K, V] {
	cache, _ := lru.New[K, V](size) // It fails only on a size below 1.
	return cache
}
