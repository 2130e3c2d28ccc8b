---
- name: Bring only the singleton up to date
  hosts: localhost
  gather_facts: false
  vars:
    force_flag:
      api_version: aro.openshift.io/v1alpha1
      kind: Cluster
      name: cluster
      patch: {spec: {operatorflags: {aro.forcereconciliation: "{{ 'true' if managed_force_reconcile | bool else 'false' }}"}}}
  tasks:
    - name: Check the variables
      ansible.builtin.import_tasks: checks.yml

    # The operator's own name, without `prune`: the singleton stays part of the one inventory.
    - name: Apply the singleton
      bringup.operators.operator_deploy:
        name: managed-operator
        namespace: "{{ managed_namespace }}"
        src: singleton.yml.j2
        patches: "{{ [force_flag] if managed_force_reconcile is defined else [] }}"
