---
- name: Load the variables
  ansible.builtin.import_playbook: variables.yml

- name: Converge
  hosts: localhost
  gather_facts: false
  roles:
    - role: bringup.operators.olm
      when: bringup_olm is defined
    - role: bringup.operators.crds
      crds_sets: [{src: "{{ playbook_dir }}/../../examples/demo/crds"}]
    - role: bringup.operators.operators
