---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: The first release.
  1.1.0:
    changes:
      release_summary: Safer removals and upgrades, Helm charts, kustomizations and conditional steps.
      minor_changes:
        - Add the module ``helm_release``, and the variables ``bringup_charts`` and ``bringup_operator_defaults``.
        - A ``src`` may be a kustomization.
        - Add ``when_changed`` to stack items, ``if_exists`` to ``patches``, ``min_count`` to ``wait_for``, and the
          option ``delete``.
        - Add ``connect_timeout`` to all modules that talk to a cluster, and ``allow_data_loss`` to ``olm_operator``.
        - Keeping the comments of a scaffolded CRD needs ``ruamel.yaml``.
      bugfixes:
        - A removal keeps what another item, another inventory or an installed operator needs. To find that out, it needs
          ``list`` on ConfigMaps in all namespaces, and for CRDs on ClusterServiceVersions. Grant these before you
          upgrade; ``examples/rbac.yml`` has them.
        - The CRDs of an InstallPlan, of ``resources`` and of ``patches`` pass the upgrade check. Upgrading a pinned
          operator therefore needs permission to read its CRDs and their objects.
        - An object that kubectl or Helm installed is upgraded as one that we installed.
        - Errors, diffs and progress lines hide more kinds of secret values.
