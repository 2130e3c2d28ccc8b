---
- name: Load the variables of the scenario's cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Read what create wrote
      ansible.builtin.include_vars: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/cluster.yml"
