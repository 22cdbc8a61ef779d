apiVersion: v2
name: berth
description: A Kubernetes scheduler for mixed clusters
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.34.0-0"
keywords: [scheduler, multi-arch, wasm, spot]
