---
galaxy_info:
  author: The bringup.operators contributors
  description: Install OLM operators side by side
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
dependencies: []
