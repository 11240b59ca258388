# ASHA on workers, which import scikit-learn and load the data once.
apiVersion: sweeplet.dev/v1alpha1
kind: Experiment
metadata:
  name: digits-asha
spec:
  objectives:
  - {metric: val_accuracy, direction: Maximize}
  parameters:
  - {name: lr, type: Float, min: 0.0001, max: 0.1, log: true}
  - {name: hidden, type: Int, min: 16, max: 128, step: 16}
  - {name: activation, type: Choice, values: [relu, tanh]}
  search:
    sampler: {name: Random}
    scheduler: {name: ASHA, eta: 3}
  fidelity: {name: epoch, min: 1, max: 9}
  # Create this claim first. User 65532 must be able to write to it, from any node.
  checkpoints: {claimName: checkpoints}
  budget: {trials: 54}
  parallelism: 2
  # This also brings sweeplet.trial, which the image lacks. For one pod each, write
  # `logs: {keep: true}` instead, which brings it too.
  workers: {}
  template:
    spec:
      containers:
      - name: train
        image: localhost/digits:1
        command: [python, serve.py]
        env:
        - {name: OMP_NUM_THREADS, value: "1"}
        - {name: OPENBLAS_NUM_THREADS, value: "1"}
        resources:
          requests: {cpu: 250m, memory: 256Mi}
          limits: {memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
