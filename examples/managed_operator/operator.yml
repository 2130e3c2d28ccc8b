---
- name: Install, update, restart or remove the managed operator
  hosts: localhost
  gather_facts: false
  vars:
    identity: "{{ managed_uses_workload_identity | bool }}"
    base_secrets:
      - name: pull
        type: kubernetes.io/dockerconfigjson
        string_data: {.dockerconfigjson: "{{ managed_pull_secret | to_json | string }}"}
      - name: logging
        string_data: {cert.pem: "{{ managed_logging.certificate }}", key.pem: "{{ managed_logging.key }}"}
    identity_secret:
      name: identity
      string_data:
        client_id: "{{ managed_identities.operator.client_id | default('') }}"
        tenant_id: "{{ managed_tenant_id }}"
        subscription_id: "{{ managed_subscription_id }}"
        region: "{{ managed_location }}"
        federated_token_file: "{{ managed_token_file }}"
    upgrade_annotation:
      api_version: operator.openshift.io/v1
      kind: CloudCredential
      name: cluster
      patch: {metadata: {annotations: {cloudcredential.openshift.io/upgradeable-to: "{{ managed_upgradeable_to }}"}}}
  pre_tasks:
    - name: Check the variables
      ansible.builtin.import_tasks: checks.yml
  roles:
    - role: bringup.operators.manifest_operator
      vars:
        manifest_operator_name: managed-operator
        manifest_operator_namespace: "{{ managed_namespace }}"
        manifest_operator_state: "{{ managed_state }}"
        manifest_operator_src: "{{ ['operator', 'singleton.yml.j2'] + managed_crd_src }}"
        manifest_operator_image: "{{ managed_image }}"
        manifest_operator_version: "{{ managed_version }}"
        manifest_operator_secrets: "{{ base_secrets + ([identity_secret] if identity | bool else []) }}"
        manifest_operator_create_only: [{kind: Cluster, name: cluster}]
        # So that a change to the Secret wakes the controllers that watch the singleton.
        manifest_operator_owners: [{owned: {kind: Secret, name: logging}, owner: {kind: Cluster, name: cluster}}]
        manifest_operator_patches: "{{ [upgrade_annotation] if identity | bool and managed_upgradeable_to else [] }}"
