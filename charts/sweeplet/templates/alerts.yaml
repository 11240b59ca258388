{{- if (.Values.prometheusRule).enabled }}
{{- $job := printf "job=%q" (.Values.prometheusRule.job | default .Release.Name) }}
{{- $name := "{{ $labels.experiment }}" }}
{{- $namespace := "{{ $labels.namespace }}" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (include "sweeplet.labels" . | fromYaml) (.Values.prometheusRule.labels | default dict) | toJson }}
spec:
  groups:
  # `max by` drops the pod, so that an alert stays the same one when the leader changes.
  - name: sweeplet
    rules:
    - alert: SweepletHasNoLeader
      expr: absent(sweeplet_leader{ {{- $job -}} } == 1)
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: No Sweeplet operator is at work, so no trial starts and no result is recorded.
    - alert: SweepletApiCallsFail
      expr: >-
        sum(rate(sweeplet_api_errors_total{ {{- $job }}, error!~"Conflict|NotFound"}[5m]))
        / sum(rate(sweeplet_api_calls_total{ {{- $job -}} }[5m])) > 0.25
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: Over a quarter of the Sweeplet operator's API calls fail. Its log says why.
    - alert: SweepletSearchStalled
      expr: max by (namespace, experiment, reason) (sweeplet_experiment_stalled{ {{- $job -}} })
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: "{{ $name }} cannot go on. See: sweeplet status {{ $name }} -n {{ $namespace }}"
    - alert: SweepletTrialSilent
      expr: max by (namespace, experiment) (sweeplet_experiment_warning{ {{- $job }}, reason="Silent"})
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: "A trial of {{ $name }} seems to hang. See: sweeplet status {{ $name }} -n {{ $namespace }}"
    - alert: SweepletTrialsDoNotStart
      # A search of short trials is often scraped between two, so its counts must also stand still.
      expr: >-
        max by (namespace, experiment) (sweeplet_experiment_trials{ {{- $job }}, phase="Pending"}) > 0
        and on (namespace, experiment) sweeplet_experiment_trials{ {{- $job }}, phase="Running"} == 0
        and on (namespace, experiment) sweeplet_experiment_phase{ {{- $job }}, phase="Running"}
        unless on (namespace, experiment) changes(sweeplet_experiment_trials{ {{- $job -}} }[5m]) > 0
      for: 1h
      labels: {severity: warning}
      annotations:
        summary: "No trial of {{ $name }} has run for an hour. See: sweeplet status {{ $name }} -n {{ $namespace }}"
{{- end }}
