# The tools that check deploy/. Apart from environment.yml, since the build needs none of them.
channels: [conda-forge, nodefaults]
dependencies:
  - kubernetes-helm=4.2.0
  - nix=2.3.16
  - shellcheck
  - go-yq
