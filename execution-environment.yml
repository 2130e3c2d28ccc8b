---
# An execution environment with this collection. Run `make build`, then `ansible-builder build --tag bringup-ee`.
# It adds the programs of bindep.txt. Without charts, kustomizations and SOPS files, the stock AWX environment is enough.
version: 3
images:
  base_image:
    name: fedora:42
dependencies:
  python_interpreter:
    package_system: python3
  ansible_core:
    package_pip: ansible-core
  ansible_runner:
    package_pip: ansible-runner
  system: bindep.txt
  galaxy:
    collections:
      - name: collection/bringup-operators-1.2.0.tar.gz
        type: file
additional_build_steps:
  append_final:
    - RUN rpm --install "https://github.com/getsops/sops/releases/download/v3.13.1/sops-3.13.1-1.$(uname -m).rpm"
additional_build_files:
  - src: dist/bringup-operators-1.2.0.tar.gz
    dest: collection
