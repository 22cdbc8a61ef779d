package cloud

import (
	"regexp"
	"strings"
)

// Service is a cloud's registry service, by the name that its users know.
type Service string

// The services.
const (
	ECR              Service = "Amazon ECR"
	ArtifactRegistry Service = "Google Artifact Registry"
	ACR              Service = "Azure Container Registry"
)

// These match only hosts that the cloud itself runs, so whoever owns a registry there never sees a request's
// credentials. The form of ECR's region matters: 111122223333.dkr.ecr.s3.amazonaws.com is anybody's bucket.
var (
	ecrHost    = regexp.MustCompile(`^\d{12}\.dkr([.-])ecr(-fips)?\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.(.+)$`)
	googleHost = regexp.MustCompile(`^(([a-z0-9-]+\.)?gcr\.io|([a-z0-9-]+-docker|docker\.[a-z0-9-]+\.rep)\.pkg\.dev)$`)
	acrHost    = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)?(\.[a-z0-9]+\.geo)?\.azurecr\.(io|cn|us|sovcloud-azure\.(de|fr))$`)
)

// awsDomains holds how the names of each domain's regions start, so that no token crosses into another partition.
var awsDomains = map[string]string{
	"amazonaws.com": "", "on.aws": "",
	"amazonaws.com.cn": "cn-", "on.amazonwebservices.com.cn": "cn-",
	"amazonaws.eu": "eusc-",
	"c2s.ic.gov":   "us-iso-", "sc2s.sgov.gov": "us-isob-", "cloud.adc-e.uk": "eu-isoe-", "csp.hci.ic.gov": "us-isof-",
}

// ServiceAt returns the service that runs a host, or "" if none does.
func ServiceAt(host string) Service {
	host = canonical(host)
	switch _, isECR := ecrEndpointOf(host); {
	case isECR:
		return ECR
	case googleHost.MatchString(host):
		return ArtifactRegistry
	case acrHost.MatchString(host):
		return ACR
	}
	return ""
}

func canonical(host string) string {
	return strings.TrimSuffix(strings.ToLower(host), ":443")
}

// ecrEndpoint is the API that hands out the token for a host. One token serves every account of a region.
type ecrEndpoint struct {
	region          string
	fips, dualStack bool
}

func ecrEndpointOf(host string) (ecrEndpoint, bool) {
	parts := ecrHost.FindStringSubmatch(host)
	if parts == nil {
		return ecrEndpoint{}, false
	}
	prefix, known := awsDomains[parts[4]]
	return ecrEndpoint{region: parts[3], fips: parts[2] != "", dualStack: parts[1] == "-"}, known && strings.HasPrefix(parts[3], prefix)
}
