---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: The first release.
  1.1.0:
    changes:
      release_summary: >-
        OLM v1, Helm charts and kustomizations; plan, status, export and rollback for a fleet; safer removals and
        upgrades; and faster reruns. Before you upgrade, grant the permissions that the bug fixes name.
      major_changes:
        - Support OLM v1 with the option ``olm_api``. ``migrate`` moves an operator there from v0 with its data, and the
          role ``olm`` can install it.
        - Add the module ``helm_release``, and the variable ``bringup_charts``.
        - Add the playbook ``cluster_plan``, which shows each item's action, upgrade hops, CRD changes, new permissions
          and blockers, and what blocks the next version of OpenShift.
        - Add the playbooks ``cluster_export``, which writes a variables file from a live cluster, and ``mirror_list``,
          which writes an ImageSetConfiguration for oc-mirror v2.
        - On a local connection, modules run inside Ansible's worker process. Set ``bringup_in_process`` to false to have
          them packed as before. Compiled code is cached in ``~/.ansible/cache/bringup.operators``.
      minor_changes:
        - Reports can be Markdown or JSON, and one report can show a whole fleet. ``bringup_fail_on`` makes
          ``cluster_status`` and ``cluster_plan`` a gate for a pipeline.
        - The playbook ``cluster_status`` shows drift with its field manager, pending upgrades, and operators and releases
          that nobody declared.
        - The playbook ``cluster_down`` lists what it left and why, and honours ``bringup_purge``.
        - With ``allow_downgrade``, a lower pin rolls an operator back and keeps its data.
        - With ``bringup_catalog_src``, a pin that cannot be reached is refused before the first approval.
        - A removal takes back what its ``patches`` appended to a list. What 1.0.0 appended stays.
        - A ``src`` may be a kustomization.
        - Add ``when_changed`` to stack items, ``if_exists`` to ``patches``, ``min_count`` to ``wait_for``, the option
          ``delete``, and the variable ``bringup_operator_defaults``.
        - Add ``connect_timeout`` to all modules that talk to a cluster, ``allow_data_loss`` to ``olm_operator``, and
          ``create_namespace`` to ``olm_catalog``.
        - Progress lines say what is awaited, and failure messages are a few lines long.
        - An install ends as soon as the last object of its InstallPlan exists.
        - The playbooks write their reports first, and fail in their last task, with ``reason`` and ``msg``.
        - Keeping the comments of a scaffolded CRD needs ``ruamel.yaml``.
      bugfixes:
        - A removal keeps what another item, another inventory or an installed operator needs. To find that out, it needs
          ``list`` on ConfigMaps in all namespaces, and for CRDs on ClusterServiceVersions. Grant these before you
          upgrade; ``examples/rbac.yml`` has them.
        - The CRDs of an InstallPlan, of ``resources`` and of ``patches`` pass the upgrade check. Upgrading a pinned
          operator therefore needs permission to read its CRDs and their objects.
        - A report shows the version that runs, where it could show the declared one.
        - A misspelt list such as ``bringup_operator``, or a value with an undefined variable, stops a playbook where it
          used to be ignored.
        - A bundle that needs an API which the cluster lacks, or whose CSV OLM retries for ever, fails early with that
          cause.
        - An InstallPlan that OLM has stopped working on is taken up again, where the task used to wait until its timeout.
        - An object that kubectl or Helm installed is upgraded as one that we installed.
        - Errors, diffs and progress lines hide more kinds of secret values.
