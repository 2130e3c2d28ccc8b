---
argument_specs:
  main:
    short_description: Install or upgrade OLM on plain Kubernetes
    description:
      - Applies the manifests of an OLM release, and removes the objects that only an earlier release had.
        On OpenShift it does nothing. The result is in C(olm_result).
      - Each variable defaults to a key of C(bringup_olm).
        For example, C(olm_version) defaults to C(bringup_olm.version).
    options:
      olm_version:
        description: The release to download, such as V(0.46.0).
        type: raw
      olm_src:
        description: In place of a version, a folder with the release's C(crds.yaml) and C(olm.yaml), or a list of files or URLs.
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
