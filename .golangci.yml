version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      # Imports point one way. From the bottom up, each layer lists the ones that it may use.
      rules:
        apis:
          files: ["**/pkg/apis/**", "!$test"]
          list-mode: lax
          deny: &other-layers
            - {pkg: github.com/berth-scheduler/berth/pkg/, desc: "imports point one way: see docs/architecture.md"}
          allow: [&apis github.com/berth-scheduler/berth/pkg/apis]
        kube:
          files: ["**/pkg/internal/kube/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis,
            &kube github.com/berth-scheduler/berth/pkg/internal/kube]
        upstream:
          files: ["**/pkg/internal/upstream/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube,
            &upstream github.com/berth-scheduler/berth/pkg/internal/upstream]
        image:
          files: ["**/pkg/internal/image/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *upstream,
            &image github.com/berth-scheduler/berth/pkg/internal/image]
        spread:
          files: ["**/pkg/internal/spread/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *upstream, github.com/berth-scheduler/berth/pkg/internal/image/platform$,
            &spread github.com/berth-scheduler/berth/pkg/internal/spread]
        move:
          files: ["**/pkg/internal/move/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *image, *spread,
            &move github.com/berth-scheduler/berth/pkg/internal/move]
        plugins:
          files: ["**/pkg/internal/plugins/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *upstream, *image, *spread,
            &plugins github.com/berth-scheduler/berth/pkg/internal/plugins]
        wiring:
          files: ["**/pkg/internal/wiring/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *upstream, *image, *spread, *plugins,
            &wiring github.com/berth-scheduler/berth/pkg/internal/wiring]
        profile:
          files: ["**/pkg/profile/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *upstream, *image, *spread, *plugins, *wiring,
            &profile github.com/berth-scheduler/berth/pkg/profile]
        configfile:
          files: ["**/pkg/internal/configfile/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *upstream, *image, *spread, *plugins, *profile,
            &configfile github.com/berth-scheduler/berth/pkg/internal/configfile]
        simulate:
          files: ["**/pkg/internal/simulate/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *upstream, *image, *spread, *move, *plugins, *wiring, *profile, *configfile,
            &simulate github.com/berth-scheduler/berth/pkg/internal/simulate]
        admission:
          files: ["**/pkg/internal/admission/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *upstream, *image, *spread, *move, *plugins, *profile, *configfile, *simulate,
            &admission github.com/berth-scheduler/berth/pkg/internal/admission]
        command:
          files: ["**/pkg/internal/command/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *upstream, *image, *spread, *move, *plugins, *profile, *configfile, *simulate, *admission,
            &command github.com/berth-scheduler/berth/pkg/internal/command]
        controller:
          files: ["**/pkg/internal/controller/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *upstream, *image, *spread, *move, *plugins, *profile, *configfile, *simulate,
            &controller github.com/berth-scheduler/berth/pkg/internal/controller]
        cli:
          files: ["**/pkg/cli/**", "!$test"]
          list-mode: lax
          deny: *other-layers
          allow: [*apis, *kube, *upstream, *image, *spread, *move, *plugins, *wiring, *profile, *configfile, *simulate, *admission, *command, *controller,
            github.com/berth-scheduler/berth/pkg/cli]
        testbed:
          files: ["**/pkg/**", "!**/pkg/sandbox/**", "!$test"]
          deny:
            - {pkg: github.com/berth-scheduler/berth/test/, desc: only tests and the sandbox use the testbed}
        # A new Kubernetes is a change in pkg/internal/upstream.
        scheduler-internals:
          files: ["**/pkg/**", "**/cmd/**", "!**/pkg/internal/upstream/**", "!**/pkg/internal/test/**",
            "!**/pkg/profile/profile.go", "!**/pkg/internal/wiring/plugins.go", "!$test"]
          list-mode: lax
          deny: &scheduler-internals
            - {pkg: k8s.io/kubernetes/pkg/scheduler, desc: hooks into kube-scheduler go in pkg/internal/upstream}
            - {pkg: k8s.io/kubernetes/cmd/kube-scheduler, desc: hooks into kube-scheduler go in pkg/internal/upstream}
          allow:
            - k8s.io/kubernetes/pkg/scheduler/apis/config$
            - k8s.io/kubernetes/pkg/scheduler/framework/plugins/names$
        # A registry of plugins has this type.
        scheduler-registry-type:
          files: ["**/pkg/profile/profile.go", "**/pkg/internal/wiring/plugins.go"]
          list-mode: lax
          deny: *scheduler-internals
          allow: [k8s.io/kubernetes/pkg/scheduler/framework/runtime$]
    misspell:
      ignore-rules: [misspelt]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/berth-scheduler/berth]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
