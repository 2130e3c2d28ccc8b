---
# It has no tasks. The next play can read `hostvars` for its `hosts` and `serial` only after this one.
- name: Read the inventory
  hosts: "{{ lookup('bringup.operators._fleet', 'candidates') }}"
  gather_facts: false

- name: Find the version and the digest of each entry
  hosts: "{{ lookup('bringup.operators._fleet', 'bringup_hosts') }}"
  serial: "{{ lookup('bringup.operators._fleet', 'bringup_serial') | default('100%', true) }}"
  gather_facts: false
  tasks:
    - name: Run the variables as one graph
      ansible.builtin.import_tasks: tasks/graph.yml
      vars:
        __bringup_state: locked

    - name: Keep what this cluster proposes
      delegate_to: localhost
      bringup.operators._propose_lock:
        result: "{{ __bringup_check.failure | default(stack_result if __bringup_cluster is reachable else __bringup_cluster) }}"
      register: __bringup_proposed

- name: Write the lock file
  hosts: "{{ lookup('bringup.operators._fleet', 'bringup_hosts') }}"
  gather_facts: false
  strategy: linear # Whatever ansible.cfg says, one task writes for all hosts.
  tasks:
    - name: Write what all clusters can reach # noqa: run-once[task]
      run_once: true
      delegate_to: localhost
      bringup.operators._write_lock:

    # Not fail.yml, which reads what the skipped report has registered.
    - name: Fail if the cluster did
      when: __bringup_proposed.failure is defined
      delegate_to: localhost
      bringup.operators._fail:
        failure: "{{ __bringup_proposed.failure }}"
