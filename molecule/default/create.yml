---
- name: Create the sandbox
  hosts: localhost
  gather_facts: false
  vars:
    scratch: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
  tasks:
    - name: Start it, with the sample operators
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, sandbox, "{{ item }}", --dir, "{{ scratch }}/cluster"]
        chdir: "{{ playbook_dir }}/../.."
      loop: [down, up, samples]
      changed_when: true

    - name: Say what to install on it
      ansible.builtin.copy:
        dest: "{{ scratch }}/cluster.yml"
        content: "{{ {'bringup_operators': [{'name': 'greeter', 'version': '1.1.0'}]} | to_nice_yaml }}"
        mode: "0644"
