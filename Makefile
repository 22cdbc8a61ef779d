VERSION ?= $(shell git describe --tags --dirty 2>/dev/null || sed -n 's/^appVersion: //p' manifests/chart/Chart.yaml)
IMAGE ?= localhost/berth:$(VERSION)
PLATFORMS ?= linux/amd64,linux/arm64,linux/arm/v7
BUILDER_IMAGE ?= docker.io/library/golang:1.26
# buildah, podman or docker.
BUILDER ?= $(firstword $(foreach b,buildah podman docker,$(shell command -v $(b) >/dev/null && echo $(b))))
DIST_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

LDFLAGS = $(shell hack/ldflags.sh $(VERSION))
# The packages whose goroutines share state.
CONCURRENT = ./pkg/internal/command/live ./pkg/internal/controller/... ./pkg/internal/image/... ./pkg/internal/plugins/imagetrial ./pkg/internal/plugins/weightedspread
# A target that needs Karmada depends on this file.
KARMADA = bin/karmada/webhook-configuration.yaml

.PHONY: help build demo sandbox demo-fleet sandbox-fleet test cover test-e2e test-alerts test-autoscaler test-dashboard screenshot test-fleet test-node test-oldest test-upstream race lint verify check generate fuzz bench bench-commands bench-dashboard bench-fleet bench-upstream soak image push dist clean

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/berth and bin/berth-sandbox.
	@test -x bin/berth-sandbox || echo "The first build compiles Kubernetes: 12 to 16 minutes on two cores. Later ones take seconds."
	@hack/build.sh -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

demo: build ## Run the walkthroughs under the stock scheduler and under Berth.
	@bin/berth-sandbox demo

sandbox: build ## Keep a mixed cluster up until Ctrl-C. CLOUD=eks, gke or aks gives it that cloud's nodes.
	@bin/berth-sandbox $(if $(CLOUD),--cloud=$(CLOUD))

demo-fleet: build $(KARMADA) ## Split workloads over the members of a real Karmada, step by step.
	@bin/berth-sandbox fleet demo

sandbox-fleet: build $(KARMADA) ## Keep Karmada, three members and the hub up until Ctrl-C.
	@bin/berth-sandbox fleet

test: cover test-e2e ## Run the unit, property and end-to-end tests.

cover: ## Run the unit tests alone, print their coverage, and fail under 75 %.
	@hack/cover.sh 75

test-e2e: build bin/helm ## Run the end-to-end tests alone.
	go test -count=1 -p 1 -timeout 40m ./test/...

test-alerts: build bin/helm ## Test the alerts and the Grafana dashboard. Needs prometheus and promtool. RUN selects some.
	BERTH_TEST_ALERTS=1 go test -count=1 -timeout 40m -v -run '$(value RUN)' ./test/alerts

test-autoscaler: build bin/karpenter/kwok ## Run the tests under a real Karpenter. Needs Linux, unshare and ip. RUN selects some.
	BERTH_TEST_AUTOSCALER=1 go test -count=1 -timeout 40m -parallel 32 -v -run '$(value RUN)' -exec $(CURDIR)/hack/loopback-only.sh ./test/autoscaler

test-dashboard: build ## Test berth dashboard in headless Chromium, and leave screenshots in bin/screenshots.
	BERTH_TEST_BROWSER=1 go test -count=1 -timeout 20m -v ./test/browser

screenshot: test-dashboard ## Make the README's screenshot again. Needs pngquant too.
	pngquant --force --strip --nofs --output docs/images/dashboard.png bin/screenshots/overview-light-1280.png

test-fleet: build bin/helm bin/released/c822aba/berth $(KARMADA) ## Run the tests on a real Karmada with three members. RUN selects some.
	BERTH_TEST_FLEET=1 go test -count=1 -timeout 40m -v -run '$(value RUN)' ./test/fleet

test-node: ## Compare Berth's verdicts with a real kubelet and containerd.
	hack/test-node.sh

test-oldest: ## Run the policy tests on the oldest supported API server. Needs micromamba.
	hack/test-oldest.sh

test-upstream: ## Run Kubernetes' own scheduler integration tests with Berth's plugins.
	hack/test-upstream.sh

race: ## Run the race detector on the concurrent packages.
	go test -race -count=1 $(CONCURRENT)

lint: bin/golangci-lint ## Type-check, vet and lint all code.
	go build ./...
	go vet ./...
	bin/golangci-lint run

generate: bin/controller-gen bin/helm ## Regenerate the deep copies, the CRD, install.yaml and manifests/hub.
	bin/controller-gen object crd paths=./pkg/apis/v1alpha1/... output:crd:dir=manifests/chart/files
	bin/controller-gen object paths=./pkg/internal/kube/karmada
	{ echo '# Rendered from chart/ by "make generate". Berth may get Secrets in every namespace: see docs/installation.md.'; \
	  bin/helm template berth manifests/chart --namespace berth-system --set createNamespace=true --no-hooks; } > manifests/install.yaml
	for part in karmada member; do \
	  { echo "# Rendered from ../chart/ with part=$$part by \"make generate\": see docs/installation.md."; \
	    bin/helm template berth manifests/chart --set part=$$part; } > manifests/hub/$$part.yaml || exit; \
	done

verify: bin/controller-gen bin/helm ## Check generated files and go.mod.
	@hack/verify-generated.sh
	go mod tidy -diff

check: verify test race lint ## Run everything that CI runs.

fuzz: ## Fuzz the index walk, the override patterns, and the policies, labels and annotations that Berth reads.
	go test -run '^$$' -fuzz FuzzWalk -fuzztime 1m ./pkg/internal/image/registry
	go test -run '^$$' -fuzz FuzzGlob -fuzztime 1m ./pkg/internal/image
	go test -run Fuzz $(addprefix ./pkg/internal/,spread admission move/decision move command/status) -mutants 5000

bench: build ## Measure Berth against the stock scheduler. Pass flags in BENCH.
	go build -ldflags '$(LDFLAGS)' -o bin/ ./test/bench/kube-scheduler
	go run ./test/bench $(BENCH)

bench-commands: build ## Time the commands and the webhook on 500 nodes and on 5,000. Pass flags in BENCH.
	go run ./test/bench/commands $(BENCH)

bench-dashboard: build ## Time berth dashboard in Chromium with 5,000 nodes and 2,000 workloads.
	BERTH_TEST_BROWSER=1 go test -timeout 20m -run '^$$' -bench . -benchtime 5x ./test/browser

bench-fleet: build $(KARMADA) ## Measure the hub with 100 and 1,000 workloads. Pass flags in BENCH.
	go run ./test/bench/fleet $(BENCH)

bench-upstream: build ## Run Kubernetes' own scheduler_perf workloads under stock and under Berth. Name others in BENCH.
	hack/bench-upstream.sh $(BENCH)

soak: build ## Run the fault soak for long. Set SEED and STEPS.
	go test -count=1 -timeout 0 -v -run TestSoak ./test/e2e -soak.steps $(or $(STEPS),600) -soak.seed $(or $(SEED),1)

BUILD_ARGS = --platform $(PLATFORMS) --build-arg BUILDER_IMAGE=$(BUILDER_IMAGE) --build-arg VERSION=$(VERSION) $(BUILD_FLAGS)

image: ## Build the multi-platform image IMAGE.
ifeq ($(BUILDER),docker)
	docker buildx build $(BUILD_ARGS) --tag $(IMAGE) .
else
	@test -n "$(BUILDER)" || { echo "install buildah, podman or docker" >&2; exit 1; }
	@$(BUILDER) manifest rm $(IMAGE) >/dev/null 2>&1 || true
	@# Older buildah leaves BUILDPLATFORM empty, and would then compile under emulation.
	$(BUILDER) build $(BUILD_ARGS) --build-arg BUILDPLATFORM=linux/$(shell go env GOHOSTARCH) --manifest $(IMAGE) .
endif

push: image ## Build IMAGE and publish its index.
ifeq ($(BUILDER),docker)
	docker buildx build $(BUILD_ARGS) --tag $(IMAGE) --push .
else
	$(BUILDER) manifest push --all $(PUSH_FLAGS) $(IMAGE) docker://$(IMAGE)
endif

dist: ## Write release archives and their checksums to dist/.
	hack/dist.sh $(VERSION) $(DIST_PLATFORMS)

clean: ## Remove what was built.
	rm -rf bin dist

# Each tool has a module of its own, so that its dependencies move neither Berth's nor another tool's.
bin/%: hack/tools/%/go.mod
	go -C hack/tools/$* build -o $(CURDIR)/bin/ tool

# Karmada's programs, CRDs and webhooks, for test/testbed/fleet. The target is written last, and stands for them all.
$(KARMADA): hack/tools/karmada/go.mod
	@echo "The first build of Karmada compiles another Kubernetes: five to ten minutes on two cores."
	cd hack/tools/karmada && ../../build.sh -o $(CURDIR)/$(@D)/ tool
	rm -rf $(@D)/crds && mkdir $(@D)/crds
	source=$$(go -C hack/tools/karmada list -m -f '{{.Dir}}' github.com/karmada-io/karmada) && \
	  install -m 644 "$$source"/charts/karmada/_crds/bases/*/*.yaml $(@D)/crds && \
	  install -m 644 "$$source"/artifacts/deploy/webhook-configuration.yaml $@

# Karpenter with its kwok provider, and its CRDs.
bin/karpenter/kwok: hack/tools/karpenter/go.mod
	mkdir -p $(@D)
	source=$$(go -C hack/tools/karpenter mod download && go -C hack/tools/karpenter list -m -f '{{.Dir}}' sigs.k8s.io/karpenter) && \
	  install -m 644 "$$source"/pkg/apis/crds/karpenter.sh_*.yaml "$$source"/kwok/apis/crds/*.yaml $(@D)
	go -C hack/tools/karpenter build -o $(CURDIR)/$(@D)/ tool

# A release, by its commit, for the tests of upgrades. It needs the clone's history.
bin/released/%/berth:
	rm -rf $(@D) && mkdir -p $(@D)
	git archive $* | tar -x -C $(@D)
	go -C $(@D) build -ldflags "$$($(@D)/hack/ldflags.sh $*)" -o berth ./cmd/berth
