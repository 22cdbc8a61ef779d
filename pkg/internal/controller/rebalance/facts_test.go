package rebalance

import "github.com/berth-scheduler/berth/pkg/internal/move"

// put stores facts as a look-up would.
func (c *factsCache) put(facts move.Facts) {
	done := make(chan struct{})
	c.Renew("", func() move.Facts { return facts }, func() { close(done) })
	<-done
}
