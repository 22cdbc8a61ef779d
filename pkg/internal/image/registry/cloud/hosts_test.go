package cloud

import "testing"

func TestServiceAt(t *testing.T) {
	for want, hosts := range map[Service][]string{
		ECR: {
			"111122223333.dkr.ecr.eu-west-1.amazonaws.com", "111122223333.DKR.ecr.eu-west-1.amazonaws.com:443",
			"111122223333.dkr.ecr-fips.us-gov-west-1.amazonaws.com", "111122223333.dkr-ecr.us-east-1.on.aws",
			"111122223333.dkr-ecr-fips.us-east-1.on.aws", "111122223333.dkr.ecr.cn-north-1.amazonaws.com.cn",
			"111122223333.dkr-ecr.cn-north-1.on.amazonwebservices.com.cn", "111122223333.dkr.ecr.eusc-de-east-1.amazonaws.eu",
			"111122223333.dkr.ecr.us-iso-east-1.c2s.ic.gov", "111122223333.dkr.ecr.us-isob-east-1.sc2s.sgov.gov",
		},
		ArtifactRegistry: {"gcr.io", "eu.gcr.io", "us-docker.pkg.dev", "europe-west10-docker.pkg.dev", "docker.me-central2.rep.pkg.dev"},
		ACR: {
			"shop.azurecr.io", "Shop.azurecr.io", "shop-a1b2c3.azurecr.io", "shop.eastus2.geo.azurecr.io", "shop.azurecr.cn", "shop.azurecr.us",
			"shop.azurecr.sovcloud-azure.fr",
		},
		"": {
			"", "docker.io", "127.0.0.1:5000", "public.ecr.aws", "mcr.microsoft.com",
			"111122223333.dkr.ecr.s3.amazonaws.com", "111122223333.dkr.ecr.s3-us-west-2.amazonaws.com",
			"111122223333.dkr.ecr.us-east-1.s3.amazonaws.com", "111122223333.dkr.ecr.us-east-1.amazonaws.com.example.com",
			"111122223333.dkr.ecr.us-east-1.amazonaws.com.cn", "x111122223333.dkr.ecr.us-east-1.amazonaws.com",
			"111122223333.dkr.ecr.us-east-1.amazonaws.com:8443",
			"notgcr.io", "gcr.io.example.com", "gcrxio", "gcr.io:5000", "us-docker.pkg.dev.example.com", "us-docker-pkg.dev", "us-npm.pkg.dev",
			"azurecr.io", "shopazurecr.io", "shop.azurecr.io.example.com", "shop.azurecr.com", "shop.eastus.data.azurecr.io",
		},
	} {
		for _, host := range hosts {
			if got := ServiceAt(host); got != want {
				t.Errorf("%s: got %q, want %q", host, got, want)
			}
		}
	}
}
