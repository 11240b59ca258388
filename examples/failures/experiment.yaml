# Some of these trials fail on purpose. docs/tasks/failures.md goes through what to do about it.
apiVersion: sweeplet.dev/v1alpha1
kind: Experiment
metadata:
  name: neuron
spec:
  objectives:
  - {metric: loss, direction: Minimize}
  parameters:
  - {name: weight, type: Float, min: 0.5, max: 2, step: 0.5}
  - {name: activation, type: Choice, values: [relu, tanh, swish]}
  - {name: batch, type: Choice, values: [16, 128]}
  search:
    sampler: {name: Grid}
  budget: {trials: 12}
  parallelism: 4
  failurePolicy:
    maxConsecutiveFailed: 10
  template:
    spec:
      containers:
      - name: train
        image: localhost/neuron:1
        command: [python, train.py, "${params}"]
        resources:
          limits: {memory: 64Mi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
