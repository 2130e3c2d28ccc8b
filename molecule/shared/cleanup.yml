---
- name: Clean up
  hosts: localhost
  gather_facts: false
  vars:
    variables: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/cluster.yml"
  tasks:
    - name: Stop if create did not get as far as a cluster
      when: variables is not file
      ansible.builtin.meta: end_play

    - name: Read what create wrote
      ansible.builtin.include_vars: "{{ variables }}"

    - name: Remove the operators
      ansible.builtin.include_role:
        name: bringup.operators.operators
      vars:
        operators_state: absent

    - name: Remove the CRDs
      bringup.operators.crd_install:
        src: "{{ playbook_dir }}/../../examples/demo/crds"
        state: absent
