---
argument_specs:
  main:
    short_description: Deploy an operator from templates, an image and secrets
    description:
      - Wraps M(bringup.operators.operator_deploy). The result is in C(manifest_operator_result).
      - Templates can use C(manifest_operator_release.image), C(manifest_operator_release.version), and
        C(manifest_operator_cluster), the result of M(bringup.operators.operator_deploy_info).
        Each Deployment must have that version as its label C(version).
    options:
      manifest_operator_name:
        description: Names the deployment.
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
        description: The operator's image. Its tag is the version, and C(latest) if it has none.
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
        description: Secrets from variables or Vault. A change to one rolls the workloads that use it.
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
        description: As the module's C(state).
        type: str
        default: present
        choices: [present, restarted, absent]
      manifest_operator_deployments:
        description: As the module's C(deployments).
        type: list
        elements: str
        default: []
      manifest_operator_create_only:
        description: As the module's C(create_only).
        type: list
        elements: dict
        default: []
      manifest_operator_owners:
        description: As the module's C(owners).
        type: list
        elements: dict
        default: []
      manifest_operator_patches:
        description: As the module's C(patches).
        type: list
        elements: dict
        default: []
      manifest_operator_ready:
        description: As the module's C(ready).
        type: list
        elements: dict
        default: []
      manifest_operator_wait_for:
        description: As the module's C(wait_for).
        type: list
        elements: dict
        default: []
      manifest_operator_prune:
        description: As the module's C(prune).
        type: bool
        default: true
      manifest_operator_purge:
        description: As the module's C(purge).
        type: bool
        default: false
      manifest_operator_wait:
        description: As the module's C(wait).
        type: bool
        default: true
      manifest_operator_wait_timeout:
        description: As the module's C(wait_timeout).
        type: int
        default: 600
      manifest_operator_failure_grace:
        description: As the module's C(failure_grace).
        type: int
        default: 120
