# The S3 server that the tests run. Apart from environment.yml, since the build does not need it.
channels: [conda-forge, nodefaults]
dependencies:
  - seaweedfs=4.18
