# Five-fold cross-validation, in which only the points that may still win get further folds.
apiVersion: sweeplet.dev/v1alpha1
kind: Experiment
metadata:
  name: digits-folds
spec:
  objectives:
  - {metric: accuracy, direction: Maximize}
  parameters:
  - {name: c, type: Float, min: 0.1, max: 1000, log: true}
  - {name: gamma, type: Float, min: 0.001, max: 1, log: true}
  search:
    repeats: 5
    scheduler: {name: ASHA}
  # Each fold is one trial. Without the scheduler, this would pay for four points.
  budget: {trials: 20}
  parallelism: 3
  template:
    spec:
      containers:
      - name: train
        image: localhost/digits:1
        command: [python, fold.py, "${params}", "--fold=${trial.repeat}"]
        resources:
          requests: {cpu: 250m, memory: 256Mi}
          limits: {memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
