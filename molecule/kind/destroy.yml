---
- name: Destroy the kind cluster
  hosts: localhost
  gather_facts: false
  vars:
    scratch: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
  tasks:
    - name: Delete it
      ansible.builtin.command:
        argv: [kind, delete, cluster, --name, bringup, --kubeconfig, "{{ scratch }}/cluster/kubeconfig"]
        removes: "{{ scratch }}/cluster/kubeconfig"

    - name: Remove its files
      ansible.builtin.file:
        path: "{{ scratch }}/{{ item }}"
        state: absent
      loop: [cluster, cluster.yml]
