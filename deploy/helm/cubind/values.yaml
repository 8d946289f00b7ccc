# Built from deploy/Dockerfile. The tag defaults to the chart's appVersion.
image:
  repository: cubind
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Folders on each node. Jobs mount the first; not the socket itself, which a restart replaces.
hostPaths:
  socket: /run/cubind
  cache: /var/cache/cubind
cacheSize: 10GiB

# Every pod that mounts the socket's folder belongs to this tenant. So they share launchers,
# autotuning and kernels of their own Triton across nodes, and can run code in each other.
# With "", each UID keeps those to itself, on its node.
tenant: default

# Further lines of the daemon's configuration, which proto/config.proto describes. Grants here
# come before the chart's.
config: ""

# The memory of all workers together: a percentage of resources.limits.memory, or a size below that.
# Kubernetes kills the whole container at its limit, so the daemon ends a worker at this budget,
# and runs that compile again later. The rest of the limit is for the daemon.
workerMemoryBudget: 75%

# The daemon starts at most one worker for each CPU of the limit and each 768 MiB of the budget.
resources:
  requests: {cpu: 250m, memory: 1Gi}
  limits: {cpu: "8", memory: 8Gi}
nodeSelector: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

remote:
  # In place of the chart's Valkey: s3://BUCKET/PREFIX, or a Valkey or Redis of your own, whose
  # password is the secret's.
  url: ""
  # A Secret with "key", which signs entries, and "password". By default the chart makes one and
  # keeps it through upgrades; a tool that only renders the chart needs one named here.
  existingSecret: ""
  s3:
    region: ""
    # For a store other than AWS's.
    endpoint: ""
    # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or other AWS_ variables.
    credentialsSecret: ""
    # Or a service account of yours that the cloud has bound to a role.
    serviceAccountName: ""

valkey:
  enabled: true
  image: valkey/valkey:9.0
  maxmemory: 3gb
  resources:
    requests: {cpu: "1", memory: 4Gi}
    limits: {cpu: "2", memory: 4Gi}

metrics:
  port: 9464
  # Needs the Prometheus operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}

# Runs a small torch.compile on one GPU, from an image that has no cubind.
exampleJob:
  enabled: false
  image: pytorch/pytorch:2.11.0-cuda13.0-cudnn9-devel
