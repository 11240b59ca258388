# For `promtool test rules`, beside the rules that the chart renders for the release `tuner`.
rule_files: [rules.yaml]
tests:
- name: a standby is no leader, and a handover is no alert
  interval: 1m
  input_series:
  - series: 'sweeplet_leader{job="tuner", pod="one"}'
    values: 1x9 stale
  - series: 'sweeplet_leader{job="tuner", pod="two"}'
    values: 0x11 1x8 0x20
  alert_rule_test:
  - {alertname: SweepletHasNoLeader, eval_time: 16m}
  - alertname: SweepletHasNoLeader
    eval_time: 30m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: "No Sweeplet operator is at work, so no trial starts and no result is recorded."

- name: conflicts are routine
  interval: 1m
  input_series:
  - series: 'sweeplet_api_calls_total{job="tuner", verb="update"}'
    values: 0+10x60
  - series: 'sweeplet_api_errors_total{job="tuner", error="Conflict"}'
    values: 0+5x60
  - series: 'sweeplet_api_errors_total{job="tuner", error="Forbidden"}'
    values: 0x30 5+5x30
  alert_rule_test:
  - {alertname: SweepletApiCallsFail, eval_time: 30m}
  - alertname: SweepletApiCallsFail
    eval_time: 55m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: "Over a quarter of the Sweeplet operator's API calls fail. Its log says why."

- name: a stall outlasts a change of leader, and ends with its Experiment
  interval: 1m
  input_series:
  - series: 'sweeplet_experiment_stalled{job="tuner", namespace="a", experiment="x", reason="InvalidSpec", pod="one"}'
    values: 1x9 stale
  - series: 'sweeplet_experiment_stalled{job="tuner", namespace="a", experiment="x", reason="InvalidSpec", pod="two"}'
    values: _x10 1x4 stale
  alert_rule_test:
  - {alertname: SweepletSearchStalled, eval_time: 4m}
  - alertname: SweepletSearchStalled
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, experiment: x, reason: InvalidSpec}
      exp_annotations:
        summary: "x cannot go on. See: sweeplet status x -n a"
  - {alertname: SweepletSearchStalled, eval_time: 17m}

- name: only Silent is a hang
  interval: 1m
  input_series:
  - series: 'sweeplet_experiment_warning{job="tuner", namespace="a", experiment="x", reason="Silent"}'
    values: 1x9 stale
  - series: 'sweeplet_experiment_warning{job="tuner", namespace="a", experiment="other", reason="SameValue"}'
    values: 1x20
  alert_rule_test:
  - alertname: SweepletTrialSilent
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, experiment: x}
      exp_annotations:
        summary: "A trial of x seems to hang. See: sweeplet status x -n a"
  - {alertname: SweepletTrialSilent, eval_time: 12m}

- name: trials that wait beside others, between two or on request are not stuck
  interval: 1m
  input_series:
  - series: 'sweeplet_experiment_phase{job="tuner", namespace="a", experiment="x", phase="Running"}'
    values: 1x70
  - series: 'sweeplet_experiment_trials{job="tuner", namespace="a", experiment="x", phase="Pending"}'
    values: 2x70
  - series: 'sweeplet_experiment_trials{job="tuner", namespace="a", experiment="x", phase="Running"}'
    values: 0x70
  - series: 'sweeplet_experiment_trials{job="tuner", namespace="a", experiment="x", phase="Succeeded"}'
    values: 0x70
  - series: 'sweeplet_experiment_phase{job="tuner", namespace="a", experiment="busy", phase="Running"}'
    values: 1x70
  - series: 'sweeplet_experiment_trials{job="tuner", namespace="a", experiment="busy", phase="Pending"}'
    values: 2x70
  - series: 'sweeplet_experiment_trials{job="tuner", namespace="a", experiment="busy", phase="Running"}'
    values: 1x70
  - series: 'sweeplet_experiment_phase{job="tuner", namespace="a", experiment="quick", phase="Running"}'
    values: 1x70
  - series: 'sweeplet_experiment_trials{job="tuner", namespace="a", experiment="quick", phase="Pending"}'
    values: 2x70
  - series: 'sweeplet_experiment_trials{job="tuner", namespace="a", experiment="quick", phase="Running"}'
    values: 0x70
  - series: 'sweeplet_experiment_trials{job="tuner", namespace="a", experiment="quick", phase="Succeeded"}'
    values: 0+3x70
  - series: 'sweeplet_experiment_phase{job="tuner", namespace="a", experiment="held", phase="Suspended"}'
    values: 1x70
  - series: 'sweeplet_experiment_trials{job="tuner", namespace="a", experiment="held", phase="Pending"}'
    values: 2x70
  - series: 'sweeplet_experiment_trials{job="tuner", namespace="a", experiment="held", phase="Running"}'
    values: 0x70
  alert_rule_test:
  - {alertname: SweepletTrialsDoNotStart, eval_time: 55m}
  - alertname: SweepletTrialsDoNotStart
    eval_time: 65m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, experiment: x}
      exp_annotations:
        summary: "No trial of x has run for an hour. See: sweeplet status x -n a"
