---
- name: Read the cluster's versions for the templates
  bringup.operators.operator_deploy_info:
  register: manifest_operator_cluster

- name: Deploy, restart or remove the operator
  bringup.operators.operator_deploy:
    name: "{{ manifest_operator_name }}"
    namespace: "{{ manifest_operator_namespace }}"
    state: "{{ manifest_operator_state }}"
    src: "{{ manifest_operator_src }}"
    definition: "{{ manifest_operator_secrets | bringup.operators.secret_manifests }}"
    version: "{{ manifest_operator_release.version | string }}"
    container: "{{ manifest_operator_container }}"
    deployments: "{{ manifest_operator_deployments }}"
    create_only: "{{ manifest_operator_create_only }}"
    owners: "{{ manifest_operator_owners }}"
    patches: "{{ manifest_operator_patches }}"
    ready: "{{ manifest_operator_ready }}"
    wait_for: "{{ manifest_operator_wait_for }}"
    prune: "{{ manifest_operator_prune }}"
    purge: "{{ manifest_operator_purge }}"
    wait: "{{ manifest_operator_wait }}"
    wait_timeout: "{{ manifest_operator_wait_timeout }}"
    failure_grace: "{{ manifest_operator_failure_grace }}"
  register: manifest_operator_result
