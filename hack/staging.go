//go:build staging

// Package hack keeps Kubernetes' staging modules in go.mod.
//
// k8s.io/kubernetes requires each of them at v0.0.0, which does not exist. Requiring the real version
// here overrides that without a replace line, which would break "go install". These are the modules
// that no other file imports, so "go mod tidy" would drop them.
package hack

import (
	_ "k8s.io/code-generator/pkg/util"
	_ "k8s.io/cri-api/pkg/errors"
	_ "k8s.io/cri-streaming/pkg/streaming/portforward"
	_ "k8s.io/sample-apiserver/pkg/apis/wardle"
)
