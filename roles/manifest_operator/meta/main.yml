---
galaxy_info:
  author: The bringup.operators contributors
  description: Deploy an operator from templates, an image and secrets
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
dependencies: []
