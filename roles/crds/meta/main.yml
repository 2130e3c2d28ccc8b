---
galaxy_info:
  author: The bringup.operators contributors
  description: Install or upgrade sets of CRDs
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
dependencies: []
