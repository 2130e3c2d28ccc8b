---
argument_specs:
  main:
    short_description: Deploy an operator from templates, an image and secrets
    description:
      - Wraps M(bringup.operators.operator_deploy), whose options of the same names have the details.
        The result is in C(manifest_operator_result).
      - Templates can use C(manifest_operator_release.image), C(manifest_operator_release.version), and
        C(manifest_operator_cluster), the result of M(bringup.operators.operator_deploy_info).
        Each Deployment must have that version as its label C(version).
    options:
      manifest_operator_name:
        description: A name for this deployment, under which its objects are recorded on the cluster.
        type: str
        required: true
      manifest_operator_namespace:
        description: The operator's namespace.
        type: str
        required: true
      manifest_operator_src:
        description: The manifests and C(*.j2) templates, as a file, folder, glob or list.
        type: raw
        required: true
      manifest_operator_image:
        description: The operator's image. Its tag is taken as the version. Without a tag, the version is C(latest).
        type: str
        required: true
      manifest_operator_version:
        description: A version that replaces the image's tag.
        type: raw
        default: ""
      manifest_operator_container:
        description: The operator's container, in pods that have several.
        type: str
        default: ""
      manifest_operator_secrets:
        description: Secrets from variables or Vault. Changing one restarts the workloads that use it.
        type: list
        elements: dict
        default: []
        options:
          name:
            description: The Secret's name.
            type: str
            required: true
          namespace:
            description: Its namespace, if not the operator's.
            type: str
          type:
            description: Its type; C(Opaque) if left out.
            type: str
          string_data:
            description: Its keys and plain values.
            type: dict
            required: true
      manifest_operator_state:
        description: V(restarted) restarts the Deployments, and V(absent) removes the operator.
        type: str
        default: present
        choices: [present, restarted, absent]
      manifest_operator_deployments:
        description: The Deployments that the state V(restarted) restarts; all of them if left out.
        type: list
        elements: str
        default: []
      manifest_operator_create_only:
        description: Objects of the manifests that are created if missing, and never updated.
        type: list
        elements: dict
        default: []
      manifest_operator_owners:
        description: Owner references to set, so that objects are deleted with their owner.
        type: list
        elements: dict
        default: []
      manifest_operator_patches:
        description: Changes to objects that are not in the manifests.
        type: list
        elements: dict
        default: []
      manifest_operator_ready:
        description: Rules for when the applied objects are ready.
        type: list
        elements: dict
        default: []
      manifest_operator_wait_for:
        description: Objects that something else creates, to wait for at the end.
        type: list
        elements: dict
        default: []
      manifest_operator_prune:
        description: Whether to delete objects that an earlier run created and that are no longer in the manifests.
        type: bool
        default: true
      manifest_operator_purge:
        description: Whether a removal or a prune may also delete CRDs, volumes, claims and namespaces.
        type: bool
        default: false
      manifest_operator_wait:
        description: Whether to wait until the objects are ready, or gone.
        type: bool
        default: true
      manifest_operator_wait_timeout:
        description: The deadline in seconds for all waits and retries.
        type: int
        default: 600
      manifest_operator_failure_grace:
        description: For how many seconds a pod may fail to pull its image or to start before the role fails.
        type: int
        default: 120
