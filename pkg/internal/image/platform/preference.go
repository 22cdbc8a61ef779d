package platform

// Preference gives the nodes of a platform a score from 1 to 100.
type Preference struct {
	Platform Platform
	Weight   int64
}

// Preferences is a list of preferredPlatforms.
type Preferences []Preference

// WeightOf returns the highest weight of those that include a node's own platform, or 0.
func (all Preferences) WeightOf(node Node) (weight int64) {
	own := node.Platform()
	for _, p := range all {
		if p.Platform.Includes(own) {
			weight = max(weight, p.Weight)
		}
	}
	return weight
}
