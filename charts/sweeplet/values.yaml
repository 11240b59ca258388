image:
  # A packaged chart names its release's image. For a chart from the source, build and push one,
  # and name it here: see docs/tasks/operating.md#installing.
  repository: sweeplet
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For a private registry: [{name: SECRET}]
imagePullSecrets: []

# Serve only these namespaces, with a Role in each and no ClusterRole. Empty means all.
watchNamespaces: []

crds:
  # Turn off if an administrator or another release installs them.
  install: true

admissionPolicy:
  # Requires the right to create Jobs from whoever creates or changes an Experiment or a Trial.
  # Without it, they can run any pod in their namespace through the operator.
  # It also refuses a placeholder in the image or the resources of workers, at apply.
  # A second policy refuses the CRDs of an earlier release, which would erase stored fields.
  # Like the CRDs, both outlast an uninstall. Turning this off later does not delete them either.
  # Where the cluster has mutating policies, a third records who creates each Experiment.
  enabled: true

# One replica holds a Lease and works. The others wait to take over.
replicas: 1

podDisruptionBudget:
  # Keeps one replica up through drains. Needs at least two.
  enabled: false

serviceMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  labels: {}

prometheusRule:
  # Alerts for a missing operator, a stalled search and a silent trial. Needs the Prometheus Operator.
  enabled: false
  labels: {}
  # The `job` label of the operator's metrics. Empty means the release's name, which the
  # ServiceMonitor gives.
  job: ""

networkPolicy:
  # Lets the operator's pod reach only the ports of DNS and of the API server, at any address
  # unless apiServerCIDRs is set. It does not apply to trials.
  enabled: false
  # Who may read /metrics, as a NetworkPolicy's `from`. Empty means nobody.
  # For example: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  metricsFrom: []
  # The API server's ports and addresses. Network plugins see either its Service's or its own, so
  # give both. This shows them:
  #   kubectl get service,endpointslice kubernetes -n default
  apiServerPorts: [443, 6443]
  # Empty means any address. Leave it so if the addresses change, or under Cilium, whose CIDR rules
  # by default match no node.
  apiServerCIDRs: []

# Memory grows with the number of Trials in the cluster.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
# Empty means that replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
