apiVersion: sweeplet.dev/v1alpha1
kind: Experiment
metadata:
  name: ddp
spec:
  objectives:
  - {metric: val_loss, direction: Minimize}
  parameters:
  - {name: lr, type: Float, min: 0.03, max: 0.5, log: true}
  - {name: hidden, type: Int, min: 16, max: 64, step: 16}
  # An epoch takes milliseconds. The pause makes a trial long enough to watch, and to evict.
  - {name: pause, type: Choice, values: [1]}
  search:
    seed: 7
    sampler: {name: Random}
    scheduler: {name: ASHA, eta: 3}
  fidelity: {name: epoch, min: 8, max: 24}
  # Create this claim first. User 65532 must be able to write to it, from any node.
  checkpoints: {claimName: checkpoints}
  budget: {trials: 3}
  # ASHA decides on the results that it has so far. One trial at a time makes a search repeatable.
  parallelism: 1
  podsPerTrial: 2
  # How long a silent node is waited for. This is short, to keep the demo short.
  timeouts: {nodeLost: 5s}
  template:
    metadata:
      labels: {app: ddp}
    spec:
      containers:
      - name: train
        image: localhost/ddp:1
        command: [torchrun, train.py, "${params}", "--epochs=${trial.fidelity}"]
        env:
        # By default torch starts a thread for each core of the node, in every pod.
        - {name: OMP_NUM_THREADS, value: "1"}
        resources:
          requests: {cpu: 250m, memory: 512Mi}
          limits: {memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      # One pod on each node, as if each needed a whole node's GPUs.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: ddp}
