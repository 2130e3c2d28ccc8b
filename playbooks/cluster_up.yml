---
- name: Bring the cluster up
  hosts: "{{ bringup_hosts | default('clusters' if groups.get('clusters') else 'localhost') }}"
  serial: "{{ bringup_serial | default('100%') }}"
  gather_facts: false
  tasks:
    - name: Run the variables as one graph
      ansible.builtin.import_tasks: tasks/graph.yml
      vars:
        __bringup_state: present

    - name: Fail the clusters that failed
      ansible.builtin.import_tasks: tasks/fail.yml
