---
galaxy_info:
  author: The bringup.operators contributors
  description: Run a dependency graph and report on it
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
dependencies: []
