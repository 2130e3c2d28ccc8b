---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: The first release.
    release_date: "2026-12-26"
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
    release_date: "2026-12-29"
  1.2.0:
    changes:
      release_summary: >-
        One repository can describe a fleet, with overrides, a check that needs no cluster, a roll-out
        in waves, and pruning. Upgrades are known beforehand from the catalogs' images, and a lock file pins them.
        GitOps repositories work as they are, with their Subscriptions, sync waves and SOPS files.
        Data is kept even where Helm, OLM or the garbage collector would delete it, and a pipeline's gate passes only on
        what was checked. Large sets of manifests and distant clusters take a fraction of the requests.
        Before you upgrade, read the breaking changes, each of which ends with what to do, and check
        earlier exports for secrets.
      major_changes:
        - A plan reads catalog and bundle images from their registry. On both OLMs, it shows the CRD changes and new
          permissions of each hop and each dependency. ``bringup_registry`` gives logins, a CA and mirrors, and
          ``bringup_catalog_src`` takes ``docker://`` images.
        - The playbook ``cluster_outdated`` and the gate ``outdated`` list the newer versions of operators and charts,
          and which of them can be reached. Renovate can read its JSON.
        - The playbook ``cluster_lock`` writes a lock file with the versions and digests of operators, their
          dependencies, charts and URLs. With ``bringup_lock_path``, the other playbooks keep to it.
        - With ``bringup_next_openshift``, a plan reads that release's catalogs, and ends with the upgrades that must
          come before the cluster's.
        - In a shared namespace on OLM v0, an operator is installed or upgraded to its own pin while its neighbours stay
          as they are. ``SharedPlan`` is left for operators that a dependency ties together.
        - A Subscription or ClusterExtension among manifests or in a chart is an operator like any other. Its custom
          resources may be in the same ``src``, a status and a plan show its version, health and pending upgrade, and
          ``mirror_list`` lists it.
        - Manifests, values files and a kustomization's inputs may be encrypted with SOPS. Their values are secrets, and
          SOPS ciphertext is never written to a cluster.
        - >-
          ``bringup_overrides*`` change single entries for a group or a host, and ``enabled: false`` leaves one out.
          ``bringup_only`` and ``bringup_skip`` run some of the items.
        - >-
          ``bringup_waves`` rolls a change out in waves, with a soak and a second health check between them.
          ``examples/clusters`` is a whole repository with a pipeline.
        - A plan and a status show drift apart from changes, with old and new values. ``--diff`` prints both, and the
          Markdown and HTML reports hold the diffs. A status calls an item ``pending`` if only its declaration has changed.
        - The playbook ``cluster_check`` checks every host's variables, files and charts without a cluster, and writes
          their manifests to ``bringup_render_path``. All playbooks name a mistake once, with its file and line, and
          ``schemas/variables.json`` describes the variables to editors.
        - With ``bringup_name``, each cluster keeps a record of the platform's items. One that leaves the variables is
          ``dropped`` in every report, and ``bringup_prune`` or ``cluster_down`` removes it. Its data stays.
        - A status and a plan work with an account that may only read, such as one with the role ``bringup-read-only``.
          They list what only a dry run could judge.
        - A task reads objects by list, and once for all of its items. It needs no new permission for that; where a list
          is forbidden or long, it reads single objects. An audit log may show the refused lists.
      breaking_changes:
        # Variables and hosts
        - On several hosts, ``cluster_up`` first checks the variables and files of all, and writes to none if any has a
          mistake. Correct it, or leave that host out with ``--limit``.
        - >-
          ``cluster_up`` and ``cluster_down`` stop after a batch in which a cluster failed or was unreachable. The hosts
          of later batches fail with ``NotRun``. To go on regardless, set ``bringup_max_failures`` to ``100%``.
        - >-
          ``bringup_hosts`` and ``bringup_serial`` take effect in ``group_vars`` and ``host_vars``, and values that
          differ between hosts are refused. Remove any that you do not want.
        - The playbooks refuse a host outside the group ``clusters`` that has its own ``bringup_connection``. Add it to
          the group, or set ``bringup_hosts``.
        - The playbooks fail if no host is selected, the group ``clusters`` is empty, or the inventory's path does not
          exist. If a site playbook imports them, let ``--limit`` include a cluster.
        - A null option in the playbooks' variables counts as left out. To install OLM without its catalog, set
          ``catalog`` to false. To cancel one of ``bringup_operator_defaults``, write the value.
        - An entry of the playbooks' lists keeps its name when a later entry has the same one. So reports show the first
          such entry as ``crds`` in place of ``crds-1``. Both names work in ``needs``. Update what reads it from a
          report.
        - A misspelt kind in ``delete``, ``patches``, ``wait_for`` or ``exclude``, and a rule in ``wait_for`` about
          another object, are errors. Correct or remove the entry.
        # Plans, status and gates
        - >-
          ``cluster_plan`` connects to the registries of the cluster's catalogs, and caches what it reads in
          ``~/.cache/bringup-operators/images``. To keep it from that, set ``enabled`` to false in ``bringup_registry``.
        - With ``bringup_next_openshift``, the gate ``blocked`` is also met if an operator's next catalog cannot be
          found or read. List the catalogs in ``bringup_next_catalog_src``.
        - A catalog's folder is read without the files that its ``.indexignore`` lists. Check that it lists none that
          you need.
        - A status and a plan list each ``operator_deploy`` inventory that no item declares as ``unmanaged``. If you use
          that gate, declare or remove the deployment.
        - In a status and a plan, a missing right to write is not a failure but a ``Prerequisite`` that was not checked.
          To test an account's rights, run ``cluster_up`` with ``--check``.
        - A gate of ``bringup_fail_on`` is also met if what it depends on could not be checked. Grant the right that the
          report names. For ``blocked`` on an upgrade whose hops, CRDs or dependencies are unknown, make the catalog's
          image readable with ``bringup_registry``, or give ``bringup_catalog_src``.
        - An install or upgrade from a CatalogSource without an image meets the gate ``blocked``, since its
          dependencies are unknown. Give the catalog in ``bringup_catalog_src``.
        # Permissions and connecting
        - Installing or upgrading an operator beside one that is pinned or has a pending upgrade needs ``patch`` on the
          status of InstallPlans and Subscriptions, and ``delete`` on InstallPlans. The role ``bringup-olm-operator``
          has them. Add them to a role of your own.
        - An item with ``when_changed`` also runs if it is not installed or an earlier run left it due, and otherwise
          fails if it is not healthy. Grant ``get``, ``create``, ``patch`` and ``delete`` on ConfigMaps in its
          namespace, or in ``default`` if it names none.
        - The certificate of an OIDC issuer is verified, and the issuer must use https. If a private authority signed
          it, set ``idp-certificate-authority`` or ``idp-certificate-authority-data`` in the kubeconfig, as kubectl
          requires too. ``REQUESTS_CA_BUNDLE`` no longer applies to the issuer; ``SSL_CERT_FILE`` does.
        - Removing an operator or a custom resource, and upgrading an operator, needs ``list`` on Secrets, claims and
          the item's own kinds of custom resource. Removing a Deployment needs it on those kinds. Grant these, as
          ``examples/rbac.yml`` shows.
        - olm_operator - a user who may not list ClusterExtensions gets ``Forbidden`` unless the operator's CRDs show
          that it is not on OLM v1. Grant ``list`` on ClusterExtensions, or ``get`` on those CRDs.
        # Data
        - A removal keeps the Secrets and custom resources that a deleted object owns, and a Secret with a generated or
          filled-in value. A prune or an upgrade keeps a dropped custom resource that has a finalizer or owns data. Each
          is listed in ``leftovers``. Set ``purge`` to delete them.
        - Fewer replicas for a StatefulSet with ``whenScaled`` set to ``Delete`` fail with ``DataLoss`` if claims would
          go. Declare the replicas that it has, or set ``purge``.
        - An account that may not list every kind of data deletes ConfigMaps, Secrets, roles, bindings and admission
          configuration without the objects that they own. To have those go too, grant ``list`` on claims, Secrets and
          all custom kinds.
        # Manifests
        - A kustomization that only lists files gives kustomize's result. Unlisted files and ``local-config`` objects
          are not applied, and an unquoted ``on`` or ``yes`` is text. List the files that a warning names, and write
          ``true`` for a boolean. ``prune`` keeps what an earlier release applied from an unlisted file.
        - A Subscription or ClusterExtension among manifests or in a chart is checked, awaited, approved and removed as
          ``olm_operator`` would, and so needs its permissions. A namespace without an OperatorGroup is refused. Grant
          the permissions, and declare the group no later than the Subscription.
        - operator_deploy - objects with ``argocd.argoproj.io/sync-wave`` are applied wave by wave. If an object becomes
          ready only through a later one, put both in one wave.
        - cluster_export - a new export may have more variables to fill in. Set them from ``helm get values``.
        - operator_deploy - a run fails with ``DataLoss`` if a chart in a kustomization would replace a Secret's value
          by a new random one. Give the chart that value, or list the Secret in ``create_only``.
        # Charts
        - helm_release - an upgrade keeps the values that a chart generated in Secrets, certificates too. To renew them,
          or to replace one by a value of your own, set ``allow_data_loss`` for that run.
        - helm_release - a removal skips the release's delete hooks if another item or release takes over its objects.
          To have them run, remove the release in a run of its own first.
        - helm_release - an install fails with ``DataLoss`` if it would overwrite values in a Secret that belongs to no
          release. Give the chart the same values, or set ``allow_data_loss``.
        - helm_release - a hook fails the task with ``DataLoss`` if Helm would delete data for it, whatever its delete
          policy. Turn the hook off, or set the option that the message names.
        - helm_release - ``purge`` is refused beside ``release_name``, ``chart_ref`` or another name of
          kubernetes.core's ``helm``. Remove ``purge``, or write ``name``, ``chart`` and so on.
        - helm_release - a controller's change to a Secret's value that ``values`` gives is a ``FieldConflict``. Stop
          giving that value, or set ``force_conflicts``.
        - helm_release - merge keys, several documents, tags and long numbers in a values file mean what they mean to
          the Helm in use. With Helm 3, join a file's documents into one, since only the first counts.
        # Operators
        - An item no longer upgrades another operator of its namespace unless a dependency or ``allow_upgrades`` says
          so. Raise that operator's own pin.
        - Where a catalog has several releases of one version, a new install of that ``version`` gets the latest. For an
          earlier one, set ``starting_csv``.
        - olm_catalog - on OLM v0, a new ``image`` or ``address`` takes the automatic upgrades that it starts through
          the CRD check, and waits for them. Grant ``list`` on Subscriptions, and the rights of ``olm_operator`` in the
          namespaces that use the catalog.
        - olm_operator - with Automatic approval, an upgrade that the task starts passes the CRD check and can fail with
          ``DataLoss``. That covers a new ``channel``, ``source`` or ``approval``, a repair, and an install over CRDs
          that exist. The Subscription has Manual approval until it has passed. Such a task waits for the last plan even
          without ``wait``. Grant it the rights of a pinned one.
        - olm_operator - on OLM v1, a new install without ``channel`` and ``version`` fails if the catalog cannot be
          read, where it followed all channels. Set ``channel``, or grant the rights in ``examples/rbac.yml``.
        - olm_operator - on OLM v1, ``allow_data_loss`` no longer deletes a CRD that an upgrade drops while it has
          objects. Set ``purge`` for that.
        - olm_operator - on OLM v1, an automatic upgrade that needs more rights for the installer's account waits for
          the next run, and shows as ``pending_upgrade``. Run the task on a schedule, or give a ``service_account`` of
          your own.
        - olm_operator - on OLM v1 with the Boxcutter runtime, an operator with automatic upgrades is refused, since
          one could delete a CRD. Set ``version``, or ``approval`` to ``Manual``.
        - An operator that needs a CRD which the cluster lacks fails within seconds, unless another item may bring it.
          If something outside the task installs that CRD, let it finish first.
      security_fixes:
        - Values from Ansible Vault are hidden under any key, and so is what a template makes of them.
        - A known secret is also hidden where it is URL-encoded, inside base64, base32 or hex, printed as bytes,
          escaped, or quoted in part by a YAML error.
        - Diffs and messages hide Authorization headers, credentials before a host name, and password hashes. Output and
          ``cluster_export`` go by the same rules.
        - cluster_export - a value that a chart hashes or encodes for a Secret was written in clear. Check the files
          that you have exported before, and rotate what they show.
        - cluster_export - values that a release got from an encrypted values file are left out, from its next revision
          on.
        - helm_release - values from an encrypted file stay hidden in the diff of a task that no longer has that file.
        - olm_operator - on OLM v1, between runs the installer's account may change only its own objects. The next run
          narrows existing accounts.
      minor_changes:
        - An object whose namespace the task has just created is written without another dry run. If the server refuses
          it, the other objects of its stage may have been written.
        - Ship ``bindep.txt``, so that an execution environment gets the programs that charts and kustomizations need.
        - The file ``examples/rbac.yml`` has roles for ``helm_release``.
        - Charts install with less processor time, and large fleets need less memory.
        - On OLM v1, a grant that does not help fails the task within seconds.
        - Without ``bringup_catalog_src``, ``mirror_list`` reads the images of the declared and the served catalogs.
        - A rollback reads the older bundle from its image where the variables name the catalog, and then needs no
          temporary namespace.
        - A stack rolls an operator back after those that require its newer version, and ``cluster_down`` lists the
          dependencies that it leaves running.
        - A plan's rows have ``plan.operators``, with the bundles that each operator passes through and depends on.
        - A catalog's ``olm.bundle.object`` may be YAML.
        - A status and an export name the CRDs and workloads that nothing accounts for. Without ``bringup_name``,
          ``cluster_down`` lists the operators, releases and deployments that no item declares as left.
        - Add the variable ``bringup_max_failures``. The playbooks also warn when two hosts are one cluster.
        - A report's rows have ``id``, ``installed``, ``differences``, ``diffs`` and ``not_checked``. The ``id`` stays
          the same when other entries come or go. The JSON report also says what was not checked of each cluster.
        - An object that is marked for Argo CD or Flux to keep, as with ``Prune=false``, is deleted only with ``purge``.
        - A conflict with Argo CD or Flux names that tool, and its operators and releases are not ``unmanaged``.
        - An entry of ``patches`` can be ``strategic``, to change one container or variable by its name.
        - A kustomization may have ``helmCharts``. Programs on the controller get the task's ``environment``.
        - Of a key that a manifest has twice, the last counts, as for kubectl, with a warning.
        - crd_scaffold - comments and formatting are kept with PyYAML alone, and ``ruamel.yaml`` is no longer used.
        - helm_release - add ``skip_crds``, ``pass_credentials``, ``namespace_labels``, ``namespace_annotations``,
          ``hooks_after_ready`` and ``run_tests``.
        - helm_release - a chart that is too large for a release's Secret, a Go template in ``values``, and a tag or
          digest that Helm is too old for are reported before any write.
        - helm_release - an edit in a web console counts as drift and is put back, as one by kubectl is. That includes a
          Secret's declared values.
        - olm_catalog - add ``allow_data_loss``.
        - operator_stack - add ``identify_cluster``, and an item's ``id``.
      bugfixes:
        - A pending InstallPlan whose unpacked bundle is gone, as after its catalog was deleted and added again, is
          replaced. Before, every upgrade failed until someone deleted the plan.
        - A bundle unpack whose pod a quota or an admission policy refuses fails early with that cause. A failed unpack
          quotes its Job's events and log, and one of a later version gives a warning.
        - Install modes are checked against the pinned version, where the catalog is known, and not against the
          channel's head.
        - With ``bringup_next_openshift``, a plan also checks dropped operators and those of other platforms.
        - A bundle that OLM ignores, because it sets ``olm.operatorNamespace`` to another namespace, fails early with
          that cause.
        - A plan shows the real action of an OLM v1 item that a misspelt channel blocks.
        - A merge key may have the tag ``!!merge``, as Kubernetes allows.
        - An item's health is checked even if it has drifted, has ``wait`` off, or is skipped by ``when_changed``.
        - A plan has a blocker for each CRD, also where one's name is part of another's.
        - Versions are ordered the same way everywhere. A plan no longer calls 1.2.0 to 1.2 a downgrade, or 1.0.0+2 to
          1.0.0+1 an upgrade, and a chart's rc.11 is newer than its rc.9.
        - A catalog of JSON documents with ``---`` between them is read.
        - An object that moves between any two items in one run keeps its UID, and a release that only Helm has changed
          protects its objects.
        - A CRD that an item declares or an operator owns wins over the copy in a chart's ``crds/``.
        - A CRD that a removed chart has left can go to an operator on OLM v1, and the other way round.
        - An upgrade that a Subscription or CatalogSource among manifests starts, or a patch to a Subscription, passes
          the CRD check, and keeps what the old CSV owns.
        - With ``wait`` off, ``prune`` keeps a ConfigMap or Secret for as long as a pod uses it.
        - A run no longer overwrites or deletes what another run has just added to an inventory or to the record of a
          migration. A damaged record of a migration fails with ``InvalidInventory``, as an inventory does.
        - Two runs that create the same namespace at once no longer fail with ``ConcurrentRun``.
        - helm_release - a patch to one of a chart's objects applies before Helm writes it, and changing it makes a
          revision. On Helm 4 that includes hooks. On Helm 3, a patch that would come too late for a hook is refused.
        - helm_release - a Namespace can move from one release's chart to another's in one run.
        - helm_release - an upgrade of a chart is checked with the ``.Release.Revision`` that Helm will use.
        - helm_release - a chart is rendered again when an API that it asks about has come or gone.
        - helm_release - a release that lists a kind which Kubernetes has removed can be upgraded.
        - helm_release - a chart's nameless objects and differing duplicates are refused before any write. Identical
          duplicates and null Lists no longer fail.
        - helm_release - an adopted release that is unchanged is no longer downloaded and rendered on every run.
        - helm_release - an upgrade and a rollback no longer blank filled-in placeholders or reset autoscaled replicas.
        - helm_release - CRDs after a ``# Source`` comment in a file of ``crds/`` are installed. A release that lacks
          them gets them with its next change of chart or values.
        - helm_release - credentials for Docker Hub are used, and a repository's temporary error is retried.
        - helm_release - a removal that was killed after its pre-delete hooks still runs its post-delete hooks.
        - helm_release - after Helm has run, objects that differ from its manifest are put right.
        - helm_release - a release that Helm stores in ConfigMaps is refused, where it was taken as absent.
        - helm_release - an outage of the API server while Helm runs is waited out.
        - olm_operator - an upgrade that the task approves, a rollback and a migration keep the custom resources,
          Secrets and claims that the old CSV or its Deployment owns.
        - olm_operator - an InstallPlan that two pinned operators share no longer takes one from its pin to a later
          version with a lower number, such as 1.0.0-patch1.
        - olm_operator - on OLM v0, a plan and check mode go by the ``startingCSV`` of an existing Subscription, and a
          plan has a blocker for a ``channel`` that does not lead on from the installed version.
        - olm_operator - on OLM v1 as on v0, an edge of the channel outranks version numbers in telling an upgrade from
          a downgrade, and a plan names an Automatic operator that its channel no longer upgrades.
        - olm_operator - OLM v1's Boxcutter runtime is detected. What cannot be guarded there is refused, and a healthy
          rollout is no failure.
        - olm_operator - on OLM v1, a pin is reached over several hops, a 404 from catalogd is retried, a stopped OLM is
          named on 1.5, and rights that PreflightPermissions lists are granted.
        - A stack's plan and its ``unverified`` say that the upgrades which a changed catalog starts were not checked. The
          gate ``blocked`` no longer passes such a change, unless each operator that it may upgrade has an item.
        - A migration to OLM v1 tells a downgrade by the catalog's edges, and also refuses one by ``starting_csv``.
        - With ``migrate``, a purge also deletes what an earlier removal left on OLM v0.
        - olm_operator - on OLM v0, a removal lists a bundle's ClusterRoles and other cluster-scoped objects in
          ``leftovers``. A later ``purge`` also finds the CRDs of an operator that was removed just after its install.
        - cluster_export - a chart gets ``needs`` for the entries that bring its CRDs.
        - Large files of manifests take less memory to read.
        - Long runs of punctuation no longer stall a Markdown report, nor many dependencies ``mirror_list``.
    release_date: "2026-12-31"
