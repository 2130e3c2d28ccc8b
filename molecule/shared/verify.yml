---
- name: Load the variables
  ansible.builtin.import_playbook: variables.yml

- name: Verify
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Look at the operators
      bringup.operators.olm_operator_info:
      register: found

    - name: Check that each wanted operator is healthy
      ansible.builtin.assert:
        that: item.name in found.operators | selectattr('healthy') | map(attribute='name')
      loop: "{{ bringup_operators }}"

    - name: Check that the CRD is established
      bringup.operators.operator_deploy:
        name: verify
        wait_timeout: 10
        wait_for:
          - {api_version: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: backups.demo.example.com}
