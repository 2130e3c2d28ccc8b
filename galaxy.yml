---
namespace: bringup
name: operators
version: 1.2.0
readme: README.md
authors:
  - The bringup.operators contributors
description: Takes a Kubernetes or OpenShift cluster from empty to every CRD and operator ready, and keeps it there.
license:
  - GPL-3.0-or-later
tags: [cloud, infrastructure, kubernetes, openshift, olm, operators, crd]
# Galaxy demands a URL here. Set the real one before publishing.
repository: https://example.com/bringup/operators
build_ignore:
  - CONTRIBUTING.md
  - .*
  - "*/__pycache__"
  - "*.tar.gz"
  - Makefile
  - ansible.cfg
  - benchmarks
  - context
  - dist
  - molecule
  - playbooks/collections
  - pyproject.toml
  - requirements-dev.txt
  - sandbox
  - scripts
  - tests
