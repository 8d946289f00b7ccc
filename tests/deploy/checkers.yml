# The tools that check deploy/ and the installed library. Apart from environment.yml, since the build needs none of them.
channels: [conda-forge, nodefaults]
dependencies:
  - kubernetes-helm=4.2.0
  - nix=2.3.16
  - shellcheck
  - go-yq
  - cmake
  - make
  - pkg-config
  - libprotobuf=3.21  # Another than cubind's.
