---
- name: Create a kind cluster
  hosts: localhost
  gather_facts: false
  vars:
    scratch: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
    wanted:
      bringup_olm: {version: "0.46.0"}
      bringup_operators: [{name: cert-manager}]
  tasks:
    - name: Look for a container engine and for kind
      ansible.builtin.command: "{{ item }}"
      loop: [docker info, podman info, kind version]
      register: probes
      changed_when: false
      failed_when: false

    - name: Stop without a container engine
      when: probes.results[0].rc != 0 and probes.results[1].rc != 0
      ansible.builtin.fail:
        msg: This scenario needs a running Docker or Podman, and found neither. The scenario `default` needs none.

    - name: Stop without kind
      when: probes.results[2].rc != 0
      ansible.builtin.fail:
        msg: This scenario needs kind on PATH. See https://kind.sigs.k8s.io.

    - name: Start the cluster
      ansible.builtin.command:
        argv: [kind, create, cluster, --name, bringup, --wait, 5m, --kubeconfig, "{{ scratch }}/cluster/kubeconfig"]
        creates: "{{ scratch }}/cluster/kubeconfig"

    - name: Say what to install on it
      ansible.builtin.copy:
        dest: "{{ scratch }}/cluster.yml"
        content: "{{ wanted | to_nice_yaml }}"
        mode: "0644"
