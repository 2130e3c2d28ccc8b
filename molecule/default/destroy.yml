---
- name: Destroy the sandbox
  hosts: localhost
  gather_facts: false
  vars:
    scratch: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
  tasks:
    - name: Stop it
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, sandbox, down, --dir, "{{ scratch }}/cluster"]
        chdir: "{{ playbook_dir }}/../.."
      changed_when: true

    - name: Remove its files
      ansible.builtin.file:
        path: "{{ scratch }}/{{ item }}"
        state: absent
      loop: [cluster, cluster.yml]
