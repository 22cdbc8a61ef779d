package platform

import lru "github.com/hashicorp/golang-lru/v2"

// containerd's matchers are dear to build, and a cluster has few kinds of node.
var (
	selectors  = remembered(Node.newSelector)
	executions = remembered(binary.executes)
)

// binary is one that is built for a platform, on a kind of node.
type binary struct {
	node     Node
	platform Platform
}

// remembered returns a pure function that keeps its last answers.
func remembered[K comparable, V any](pure func(K) V) func(K) V {
	answers, _ := lru.New[K, V](512) // It fails only for a size below 1.
	return func(key K) V {
		answer, known := answers.Get(key)
		if !known {
			answer = pure(key)
			answers.Add(key, answer)
		}
		return answer
	}
}
