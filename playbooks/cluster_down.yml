---
- name: Remove what the variables list, in reverse order
  hosts: "{{ bringup_hosts | default('clusters' if groups.get('clusters') else 'localhost') }}"
  serial: "{{ bringup_serial | default('100%') }}"
  gather_facts: false
  tasks:
    - name: Run the variables as one graph
      ansible.builtin.import_tasks: tasks/graph.yml
      vars:
        __bringup_state: absent

    - name: Fail the clusters that failed
      ansible.builtin.import_tasks: tasks/fail.yml
