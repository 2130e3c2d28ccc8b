---
# It has no tasks. The next play can read `hostvars` for its `hosts` and `serial` only after this one.
- name: Read the inventory
  hosts: "{{ lookup('bringup.operators._fleet', 'candidates') }}"
  gather_facts: false

# Besides the lists of cluster_up, it reads bringup_catalog_src, bringup_mirror_path, bringup_mirror_catalogs,
# bringup_mirror_from, bringup_mirror_upgrades and bringup_registry.
- name: Write an ImageSetConfiguration for oc-mirror v2
  hosts: "{{ lookup('bringup.operators._fleet', 'bringup_hosts') }}"
  gather_facts: false
  tasks:
    - name: List what to mirror
      delegate_to: localhost
      bringup.operators._mirror_list:
      register: __bringup_mirror

    - name: Say what was listed
      ansible.builtin.debug:
        msg: "{{ __bringup_mirror.msg }}"
