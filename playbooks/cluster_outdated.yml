---
# It has no tasks. The next play can read `hostvars` for its `hosts` and `serial` only after this one.
- name: Read the inventory
  hosts: "{{ lookup('bringup.operators._fleet', 'candidates') }}"
  gather_facts: false

- name: List the newer versions of operators and charts, and change nothing
  hosts: "{{ lookup('bringup.operators._fleet', 'bringup_hosts') }}"
  serial: "{{ lookup('bringup.operators._fleet', 'bringup_serial') | default('100%', true) }}"
  gather_facts: false
  tasks:
    - name: Run the variables as one graph
      ansible.builtin.import_tasks: tasks/graph.yml
      vars:
        __bringup_state: outdated

# A play of its own, since Ansible would end the playbook after a batch in which every host has failed.
- name: Set the exit status
  hosts: "{{ lookup('bringup.operators._fleet', 'bringup_hosts') }}"
  gather_facts: false
  tasks:
    - name: Fail the clusters that failed
      ansible.builtin.import_tasks: tasks/fail.yml
