package split

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-scheduler/berth/pkg/apis"
)

const (
	maxDomains     = 64
	maxTotalWeight = 10_000
)

// Parse reads a list of domains, either "a,b" for equal shares or "a=7,b=3".
// Spaces, percent signs and empty items are passed over.
func Parse(text string) ([]Share, error) {
	var shares []Share
	total, weighted := 0, 0
	for item := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		if len(shares) == maxDomains {
			return nil, fmt.Errorf("it lists more than %d domains", maxDomains)
		}
		domain, weight, hasWeight := strings.Cut(item, "=")
		share := Share{Domain: strings.TrimSpace(domain), Weight: 1, Max: Unbounded}
		if share.Domain == "" || (share.Domain != apis.OtherValues && len(validation.IsValidLabelValue(share.Domain)) > 0) {
			return nil, fmt.Errorf("%.64q is not a label value", share.Domain)
		}
		if slices.ContainsFunc(shares, func(s Share) bool { return s.Domain == share.Domain }) {
			return nil, fmt.Errorf("%q is listed twice", share.Domain)
		}
		if hasWeight {
			weight = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(weight), "%"))
			var err error
			if share.Weight, err = strconv.Atoi(weight); err != nil || share.Weight < 0 || share.Weight > maxTotalWeight {
				return nil, fmt.Errorf("the weight of %q is %.16q, not a whole number from 0 to %d", share.Domain, weight, maxTotalWeight)
			}
			weighted++
		}
		total += share.Weight
		shares = append(shares, share)
	}
	switch {
	case len(shares) == 0:
		return nil, errors.New("it lists no domain")
	case weighted != 0 && weighted != len(shares):
		return nil, errors.New("only some domains have a weight; give one to all or to none")
	case total == 0:
		return nil, errors.New("every weight is zero")
	case total > maxTotalWeight:
		return nil, fmt.Errorf("the weights sum to %d, more than %d", total, maxTotalWeight)
	}
	return shares, nil
}
