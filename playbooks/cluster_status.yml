---
- name: Report health, drift and pending upgrades, and change nothing
  hosts: "{{ bringup_hosts | default('clusters' if groups.get('clusters') else 'localhost') }}"
  serial: "{{ bringup_serial | default('100%') }}"
  gather_facts: false
  tasks:
    - name: Run the variables as one graph
      ansible.builtin.import_tasks: tasks/graph.yml
      vars:
        __bringup_state: inspected

# A play of its own, since a batch in which every host fails would keep the later ones from being looked at.
- name: Set the exit status
  hosts: "{{ bringup_hosts | default('clusters' if groups.get('clusters') else 'localhost') }}"
  gather_facts: false
  tasks:
    - name: Fail the clusters that failed
      ansible.builtin.import_tasks: tasks/fail.yml
