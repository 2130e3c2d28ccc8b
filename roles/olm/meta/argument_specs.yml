---
argument_specs:
  main:
    short_description: Install or upgrade OLM on plain Kubernetes
    description:
      - Applies the manifests of an OLM release, and removes the objects that only an earlier release had.
        On OpenShift it does nothing. The result is in C(olm_result).
      - OLM v1 needs cert-manager in the namespace C(cert-manager). Without it, the role fails before its first write.
        To have both OLMs, run the role once for each.
      - Each variable defaults to a key of C(bringup_olm).
        For example, C(olm_version) defaults to C(bringup_olm.version).
    options:
      olm_api:
        description: Which OLM to install; V(v0) if left out. V(v1) is operator-controller with catalogd.
        type: str
        choices: [v0, v1]
      olm_version:
        description: The release to download, such as V(0.46.0) for v0, or V(1.5.1) for v1.
        type: raw
      olm_src:
        description: >-
          In place of a version, a folder with the release's files, or a list of files or URLs. They are C(crds.yaml) and
          C(olm.yaml) for v0, and C(operator-controller.yaml) and C(default-catalogs.yaml) for v1.
        type: raw
      olm_catalog:
        description: Whether to add the release's own catalog; true if left out. Turn it off where its image cannot be pulled.
        type: bool
      olm_wait:
        description: Whether to wait until OLM runs; true if left out.
        type: bool
      olm_wait_timeout:
        description: The deadline in seconds; 600 if left out.
        type: int
