// Package testhook lets test/upstream, which cannot import pkg/internal, build a scheduler as "berth scheduler" does.
// It is no public interface.
package testhook

import "github.com/berth-scheduler/berth/pkg/internal/upstream"

// SearchTwice gives a scheduler Berth's search for nodes.
var SearchTwice = upstream.SearchTwice
